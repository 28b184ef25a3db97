"""Specs drafted from a sentence, tried on the data, and saved with a yes."""
