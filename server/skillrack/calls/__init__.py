"""The one path that every call takes. It knows nothing of MCP."""
