"""The skillrack command."""
