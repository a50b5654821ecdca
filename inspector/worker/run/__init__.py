"""Running the graph under supervision, or one of its tasks alone."""
