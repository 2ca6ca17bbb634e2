"""The MCP clients that skillrack can set up, and their config files."""
