"""One module for each pane. A pane builds its rows off the UI thread, and only draws on it."""
