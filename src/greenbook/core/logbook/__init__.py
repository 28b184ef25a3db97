"""Every chat, kept in SQLite. Standard library only."""
