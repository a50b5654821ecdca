"""What the actions do, by area."""
