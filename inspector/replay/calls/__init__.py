"""The parent's side of model calls: changing, answering, keeping and rebuilding them."""
