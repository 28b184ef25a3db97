"""Memory beyond the context window. Start at `capability.py`."""
