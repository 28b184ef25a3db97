"""Functions on pydantic-ai's messages, which change none in place."""
