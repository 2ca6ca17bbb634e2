"""The program inside a worker process. Standard library only."""
