"""What the three wire formats share."""

import json
import time
from enum import Enum

from tests.support.provider.request import count_tokens

ERROR_MESSAGE = "The server had an error while processing your request."


class Pause(Enum):
    DELAY = "delay"
    GATE = "gate"


class Answer:
    """One reply to one request: `whole()` is its JSON body, `events()` its frames and pauses."""

    def __init__(self, request, reply, issued):
        self.request, self.reply, self.issued = request, reply, issued
        self.model = request.body["model"]
        self.created = int(time.time())
        self.input_tokens = request.tokens if reply.input_tokens is None else reply.input_tokens

    @property
    def output_tokens(self):
        arguments = "".join(arguments for _, arguments in self.reply.calls)
        return count_tokens(self.reply.whole_text + (self.reply.thinking or "") + arguments)

    def paced(self, chunks, frame_of):
        for index, chunk in enumerate(chunks):
            if chunk is None:
                yield Pause.GATE
                continue
            if index and self.reply.delay:
                yield Pause.DELAY
            yield frame_of(chunk)


def data(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def event(kind, **fields):
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


DONE = b"data: [DONE]\n\n"
