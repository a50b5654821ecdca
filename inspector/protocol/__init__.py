"""What the parent and the child say to each other. Both import this package.

It uses the standard library alone, and stays valid Python 3.10.
"""
