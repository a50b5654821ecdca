"""Fixtures that hold the sample graphs as LangGraph recorded them."""

import os
import shutil
from contextlib import suppress

import pytest

from sample_graphs.catalogue import SEED, SEED_VARIABLE

# So that every sample repeats itself, also in a child. A test of trials takes this away.
os.environ[SEED_VARIABLE] = SEED


@pytest.fixture(scope="session")
def demo_template(tmp_path_factory):
    """The recorded samples, shared by every test: read it, never write to it."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    template = folder / "demo-template.db"
    if not template.exists():
        from sample_graphs.recorder import record_file

        unfinished = tmp_path_factory.mktemp("recording") / "demo.db"
        record_file(str(unfinished))
        with suppress(FileExistsError):  # Another worker was quicker.
            os.link(unfinished, template)
    return template


@pytest.fixture
def demo_db(demo_template, tmp_path):
    """A copy of the recorded samples that the test may change."""
    return shutil.copyfile(demo_template, tmp_path / "demo.db")
