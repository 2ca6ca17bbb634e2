"""Worker processes as the server sees them: the pool, the messages, and the packages that they need."""
