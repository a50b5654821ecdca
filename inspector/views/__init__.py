"""The one wording of steps, messages, calls, changes and results, as rows for any painter.

A view knows no width, no key and no colour. The screen, the commands, the editor and the page lay
its rows out, and each escapes their text in its own way. `rows.py` says what a row is.
"""
