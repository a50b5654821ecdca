"""Each Python that a test starts runs this: collecting garbage would take half of its time."""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
