"""Chats in and out of the logbook, in Greenbook's own formats and other programs'."""
