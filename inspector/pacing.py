"""Letting long scans stand aside while the screen answers a key.

Python's threads take equal turns, so two scans would make each step take three times as long.
"""

import threading
import time

_LONGEST_WAIT = 0.1
_TICK = 0.004

_hurried_until = 0.0
_thread = threading.local()


def hurry() -> None:
    """Have scans wait until `relax` is called.

    They wait for a moment at most, since a scan may hold what the answer needs.
    """
    global _hurried_until
    _hurried_until = time.monotonic() + _LONGEST_WAIT


def relax() -> None:
    global _hurried_until
    _hurried_until = 0.0


def be_patient() -> None:
    """Have this thread give way to the user from now on."""
    _thread.is_patient = True


def give_way() -> None:
    """Call it often in a long scan. It costs next to nothing where nobody hurries."""
    if _hurried_until and getattr(_thread, "is_patient", False):
        while time.monotonic() < _hurried_until:
            time.sleep(_TICK)
