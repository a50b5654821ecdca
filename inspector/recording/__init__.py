"""Recording the graphs of a program that has no saver, or one in memory, into a SQLite file."""
