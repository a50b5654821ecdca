"""An Agent Server, over HTTP."""
