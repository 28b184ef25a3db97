"""One module for each format. Each is imported, with its library, only when a file needs it."""
