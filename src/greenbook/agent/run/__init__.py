"""Running a bot for one call. Start at `runner.py`."""
