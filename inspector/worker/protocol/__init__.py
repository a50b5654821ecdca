"""What the parent and the child say to each other. The only part of the worker that both import.

It uses the standard library alone, and stays valid Python 3.10.
"""
