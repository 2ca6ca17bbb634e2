description: Lose its worker.
background: true
