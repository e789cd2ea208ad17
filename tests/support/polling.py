"""Waiting for what gives no signal."""

import time


def poll(condition, failure, seconds, pause=0.1):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, failure
        time.sleep(pause)
    return found
