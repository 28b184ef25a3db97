"""Capabilities that get each request through to its provider."""
