"""What handlers import. Standard library only."""
