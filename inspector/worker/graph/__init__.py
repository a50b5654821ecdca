"""Loading the user's graph, and holding it against a recording."""
