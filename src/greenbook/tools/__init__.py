"""Tools that the terminal can turn on: built-in ones, the user's own, and MCP servers."""
