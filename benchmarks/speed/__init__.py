"""Greenbook's speed beside aichat, llm and pax."""
