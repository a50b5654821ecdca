"""The lanes of the screen's background work."""

from enum import Enum

_ANSWER = 15.0
_PAINT = 0.4


class Lane(Enum):
    """A queue of background work, with the seconds that a key typed ahead waits for it."""

    OPEN = "open", _ANSWER
    STEP = "step", _ANSWER
    TURN_STEP = "turn step", _ANSWER
    DIALOG = "dialog", _ANSWER
    VALUE = "value", _ANSWER
    PLAN = "plan", _ANSWER
    CHOICES = "choices", _ANSWER

    NEWS = "news", _PAINT
    PANES = "panes", _PAINT
    ARRANGE = "arrange", _PAINT
    LAY_OUT = "lay out", _PAINT
    CONTINUE = "continue", _PAINT
    LINES = "lines", _PAINT
    TRIALS = "trials", _PAINT
    RESULTS = "results", _PAINT
    TYPESET = "typeset", _PAINT

    RUN = "run", 0
    CODE = "code", 0
    OUTPUT = "output", 0
    CONSOLE = "console", 0
    TIMELINE_ROWS = "timeline rows", 0
    THREAD_TITLES = "thread titles", 0
    THREAD_MARKS = "thread marks", 0
    SHAPE = "shape", 0
    TRACES = "traces", 0
    PROBLEMS = "problems", 0
    TURNS = "turns", 0

    def __init__(self, _: str, patience: float) -> None:
        self.patience = patience


SCANS = (Lane.RESULTS, Lane.THREAD_MARKS, Lane.SHAPE, Lane.TRACES, Lane.PROBLEMS, Lane.TURNS)
"""They read whole threads, and give way to a step."""
