"""Where chats are kept. `protocol.py` says what a store must do."""
