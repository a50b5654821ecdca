from contextlib import ExitStack

import pytest

from inspector.debugger.session import Session
from inspector.debugger.state import SessionSettings
from inspector.sources import open_source, parse_address


@pytest.fixture
def start():
    """Starts sessions, which end with the test."""
    with ExitStack() as stack:

        def start(database, thread=None, at=None, **settings):
            address, given = parse_address(str(database)), SessionSettings(**settings)
            db = stack.enter_context(open_source(address, given.into, write=given.write, live=True))
            session = stack.enter_context(Session(db, given))
            session.start(thread, at)
            return session

        yield start
