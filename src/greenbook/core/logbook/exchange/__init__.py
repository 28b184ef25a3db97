"""Imports and exports chats, in Greenbook's own formats and in other programs'."""
