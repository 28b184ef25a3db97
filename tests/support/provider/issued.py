"""The ids and signatures that one provider handed out, and so will take back."""

import re
import uuid


class Issued:
    def __init__(self):
        self._values = {}

    def new(self, prefix, covers=None):
        value = prefix + uuid.uuid4().hex[:24]
        self._values[value] = covers
        return value

    def adopt(self, recording):
        for value in re.findall(rb'"(?:id|signature)":\s*"([^"]+)"', recording):
            self._values[value.decode()] = None

    def knows(self, value, covers=None):
        return value in self._values and self._values[value] in (None, covers)
