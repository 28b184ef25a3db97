"""Wait for a state of affairs, never for a length of time."""

import time

# Generous, because it is only ever used up by a failing test, and test machines are busy.
TIMEOUT = 60


def wait_until(predicate, timeout=TIMEOUT, what=None):
    """Return the predicate's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or predicate}")
        time.sleep(0.01)
    return value
