"""Makes `python -m skillrack` run the skillrack command."""

from skillrack.cli.main import main

main()
