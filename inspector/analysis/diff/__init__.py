"""What changed between two values or two checkpoints, and who changed it."""
