"""A front with no screen, for chats too long to type."""

import json
import sys
from functools import partial

from greenbook.chat.client.record import ChatRecorder
from greenbook.chat.client.session import Preferences, Session
from greenbook.chat.terminal.display import Display
from greenbook.core.config import Config
from greenbook.core.config.models import choose_model
from greenbook.core.logbook.store import ChatInfo

if __name__ == "__main__":
    orders = json.load(sys.stdin)
    record = ChatRecorder(save=True, warn=lambda text: None)
    record.open(ChatInfo(model=orders["model"]))
    session = Session(
        Config(),
        record,
        Preferences(context_window=orders["window"]),
        partial(choose_model, config=Config()),
    )
    display = Display(text=False)
    print(json.dumps([session.turn(text, (), display).exit_status for text in orders["texts"]]))
    session.close()
