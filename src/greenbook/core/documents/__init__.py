"""Reads attached documents, and finds the passages that are relevant to a question."""
