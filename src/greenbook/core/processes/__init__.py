"""Starting Greenbook's own processes, and finding those that stay between calls."""
