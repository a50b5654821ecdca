"""The cursor, stepping, breakpoints and watches. Nothing here knows a screen."""
