"""The screen: panes that draw, controls that act, and the table of actions that joins them."""
