"""Which model a name means. The command needs this before pydantic-ai has loaded."""
