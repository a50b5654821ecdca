"""The folder in which `langgraph dev` saves its threads, in Python or JavaScript."""
