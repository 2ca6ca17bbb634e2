"""Serves a rack over MCP. This is the only package that imports the MCP SDK.

Start at `server`, which answers the requests. `stdio` and `http` are the transports that carry them.
"""
