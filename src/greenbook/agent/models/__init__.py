"""Model strings, turned into pydantic-ai models."""
