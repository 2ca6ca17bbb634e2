from skillrack.cli.main import main

main()
