"""The one call path. It knows nothing of MCP."""
