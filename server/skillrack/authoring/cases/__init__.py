"""`skillrack test`: the cases in tests.yaml files."""
