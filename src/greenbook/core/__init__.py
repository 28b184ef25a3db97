"""What the chat, the kit and the data share. Nothing here imports pydantic-ai."""

__version__ = "0.3.0"

use_light_records = False  # the command sets this before anything imports `core.records`
