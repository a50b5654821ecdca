"""The seal: it stops the user's code before it acts outside the process, unless a run is real.

It keeps an experiment from doing harm by accident, and is no security sandbox.
"""
