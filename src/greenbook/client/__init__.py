"""The front without its screen: it starts an engine, takes turns and writes them down."""
