"""A model on this machine: its weights, the llama.cpp server and the pydantic-ai model."""
