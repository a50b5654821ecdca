"""Recorded tasks: finding them, running one again by itself, and comparing what it writes."""
