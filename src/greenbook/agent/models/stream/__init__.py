"""Streamed replies, repaired on their way from the network to an SDK."""
