"""The program inside a worker process. It starts with the standard library alone."""
