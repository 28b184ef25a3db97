"""The warm engine: a parent process that keeps engines loaded, so that a call starts at once."""

# The kinds of warm parent. The second has also loaded what questions about data need.
CHAT_PARENT, DATA_PARENT = "engine", "data"
