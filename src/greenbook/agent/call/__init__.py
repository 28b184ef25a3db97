"""One call to a bot: its state, the record of each run, and the replies as they come."""
