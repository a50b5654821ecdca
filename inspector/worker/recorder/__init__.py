"""Watching graphs inside the user's own program, without giving them a saver.

It changes nothing that the program can see, and never lets an error of its own reach it.
"""
