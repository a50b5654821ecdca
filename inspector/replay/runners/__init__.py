"""The runner that uses a child process on this machine, and what all runners have in common."""
