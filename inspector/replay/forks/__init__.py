"""Which rows a fork or an export needs, and storing them."""
