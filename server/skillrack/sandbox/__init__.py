"""The server's side of OS confinement: what a worker may reach, and its only way to the network."""
