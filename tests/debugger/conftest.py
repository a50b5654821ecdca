from contextlib import ExitStack

import pytest

from inspector.debugger.session import Session
from inspector.debugger.state import Settings
from inspector.sources import open_database


@pytest.fixture
def start():
    """Starts sessions, which end with the test."""
    with ExitStack() as stack:

        def start(database, thread=None, at=None, **settings):
            db = stack.enter_context(open_database(str(database)))
            session = stack.enter_context(Session(db, Settings(**settings)))
            session.start(thread, at)
            return session

        yield start
