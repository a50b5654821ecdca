"""Calls of chat models. Only `asking` needs a parent, so the rest can run inside any app."""
