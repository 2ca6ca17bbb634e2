"""An MCP server that somebody else wrote, each of whose tools becomes a skill."""
