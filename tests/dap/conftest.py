import runpy
import textwrap
from contextlib import ExitStack, suppress

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.dap import Editor


@pytest.fixture
def editor(tmp_path):
    """Starts adapters, which end with the test. With a database, it launches too."""
    with ExitStack() as stack:

        def start(database=None, thread=None, client=None, configure=None, **launch):
            editor = Editor(cwd=tmp_path)
            stack.callback(editor.close)
            if database:
                launch |= {"database": str(database), "thread": thread}
                editor.first_stop = editor.start(launch, configure, **client or {})
            return editor

        yield start


@pytest.fixture
def app(tmp_path):
    """Saves a module that has a `builder` as app.py, and records its thread `t` in app.db."""

    def record(source, given):
        source = textwrap.dedent(source).lstrip() + "\ngraph = builder.compile()\n"
        (file := tmp_path / "app.py").write_text(source)
        builder = runpy.run_path(str(file))["builder"]
        with SqliteSaver.from_conn_string(str(tmp_path / "app.db")) as saver, suppress(ValueError):
            config = {"configurable": {"thread_id": "t"}, "recursion_limit": 10_000}
            builder.compile(saver).invoke(given, config, durability="sync")
        return tmp_path / "app.db"

    return record
