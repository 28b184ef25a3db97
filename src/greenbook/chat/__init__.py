"""The terminal chat: a front that owns the screen and the logbook, and an engine for the bot."""
