"""Each module here has a `DIAGNOSIS`, and is found by being here."""
