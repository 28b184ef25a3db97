"""Attached files and a bot's `Documents`: how they are sent, searched and read whole."""
