"""Results and queries in words, written by code."""
