"""Turns the servers in an MCP client's config into skill folders, for `skillrack import`."""
