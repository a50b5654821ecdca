"""The child process: the only code that imports LangGraph and the user's graph.

It runs in the user's interpreter, where the inspector need not be installed. So it imports only
the standard library, LangGraph and what LangGraph brings, and it stays valid Python 3.10.
"""
