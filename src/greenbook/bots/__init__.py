"""The bots that ship with Greenbook. They use only the public kit."""
