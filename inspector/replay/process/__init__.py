"""Finding the user's code, and talking to the process that runs it."""
