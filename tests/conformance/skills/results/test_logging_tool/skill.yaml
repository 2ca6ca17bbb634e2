description: Writes a line to the log of the server.
