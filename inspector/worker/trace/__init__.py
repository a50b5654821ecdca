"""Stepping through the user's lines, forwards and back. It uses the standard library alone."""
