"""Data and rules that every other part shares. Standard library only."""
