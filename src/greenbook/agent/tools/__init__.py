"""Built-in tools, the limits on every tool, and MCP servers."""
