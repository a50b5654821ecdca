"""Python-like expressions over a state, for watches, breakpoints and `eval`."""
