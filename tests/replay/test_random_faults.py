"""On random graphs with one fault, a mended resume reaches what a clean run reaches."""

import itertools

import pytest

from tests.support import random_graphs
from tests.support.commands import run_command

_modules = itertools.count()


@pytest.mark.parametrize("seed", range(45))
def test_a_mended_resume_reaches_what_a_clean_run_does(seed, tmp_path, apps_folder, warm):
    db, durability = tmp_path / "state.db", random_graphs.DURABILITIES[seed % 3]
    raised = random_graphs.record(db, seed, durability=durability)
    random_graphs.write_module(mended := apps_folder / f"mended_{next(_modules)}.py", seed)

    outcome = run_command("resume", db, "t", "--graph", f"{mended}:graph", "--json").json

    assert (outcome["status"], outcome["values"]) == ("done", random_graphs.clean_result(seed))
    assert bool(outcome["ran"]) <= bool(raised)
