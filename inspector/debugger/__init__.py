"""The debugger that every front end drives. `session.Session` is the way in."""
