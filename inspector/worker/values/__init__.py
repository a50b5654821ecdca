"""Reading and storing the objects of a program without running any of its code."""
