"""Worker processes, seen from the server."""
