"""Each Python that a test starts runs this: collecting garbage would take half of its time."""

import atexit
import gc
import sys

# A worker sees to that itself, and its memory is under test.
if not any(word.endswith("__main__.py") for word in sys.orig_argv):
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
