"""Greenbook's own processes, those that stay between calls, and workers for slow jobs."""
