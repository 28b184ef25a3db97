"""The front without its screen: it starts an engine, runs turns and saves them."""
