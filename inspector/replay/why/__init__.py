"""Proving why a task went wrong, by asking its model again or by running it in memory."""
