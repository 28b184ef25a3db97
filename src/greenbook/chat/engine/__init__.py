"""The process that runs a bot for the front. pydantic-ai lives here."""
