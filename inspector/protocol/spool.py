"""The folder through which a recorded program tells the inspector what it does.

Each process appends messages to files named `PROCESS.NUMBER`, and goes on to the next number when
one is large. The inspector removes a file once the next is there. This module imports nothing,
since every Python process of the program loads it as it starts.
"""

SPOOL_VARIABLE = "INSPECTOR_RECORD_SPOOL"

STARTED = "started"
"""An entry of this name says that an interpreter began with the recorder."""
BUNDLED = "bundled"
"""An entry of this name says that LangChain.js ran from a bundle, where nothing of it is seen."""
STOPPED = "stopped"
"""An entry of this name says that a process gave up recording, so that runs may be missing."""
