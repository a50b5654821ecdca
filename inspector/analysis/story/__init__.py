"""A run told as its author reads it: a line for each step, and each subagent by name."""
