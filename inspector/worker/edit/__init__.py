"""Changing a checkpoint's values, or what comes next from it."""
