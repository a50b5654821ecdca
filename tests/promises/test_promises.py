"""What the first release stored still opens, and what it answered is still the answer."""

import json
import os
import re
import shutil
import subprocess
import sys
from hashlib import sha256

import msgspec
import pytest
from platformdirs import user_state_path

from inspector.debugger import saved
from inspector.sources import open_database
from tests.promises.questions import CHANGES, QUESTIONS, STORED, lay_out, reply, without_folder
from tests.support.models import ModelServer

ANSWERS = json.loads((STORED / "answers.json").read_text(encoding="utf-8"))
# That release wrongly listed each of the origin's hits again for every fork.
ANSWERS["search state.db 4812"] = [
    hit for hit in ANSWERS["search state.db 4812"] if hit["thread"] == "t"
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    with ModelServer(reply) as server:
        monkeypatch.setenv("MODEL_URL", server.url)
        yield tmp_path


def only_the_keys_of(old, new):
    """`new` without the keys that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_the_keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(only_the_keys_of, old, new))
    return new


@pytest.mark.parametrize("line", QUESTIONS)
def test_a_question_has_the_same_answer(project, inspector, line):
    answer = json.loads(without_folder(inspector(*line.split(), "--json").stdout, project))

    assert only_the_keys_of(ANSWERS[line], answer) == ANSWERS[line]


def test_a_fork_runs_on_to_the_same_end(project, inspector):
    def without_new_ids(text):
        return json.loads(re.sub(r'"[0-9a-f]{32}"', '"an interrupt"', text))

    for line in CHANGES:
        answer = without_new_ids(without_folder(inspector(*line.split(), "--json").stdout, project))
        released = without_new_ids(json.dumps(ANSWERS[line]))

        assert only_the_keys_of(released, answer) == released, line


def test_a_generated_test_passes(project):
    (project / "test_steps.py.txt").rename("test_steps.py")
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    done = subprocess.run([sys.executable, "-m", "pytest"], env=alone, capture_output=True)

    assert b" 5 passed" in done.stdout, done.stdout.decode(errors="replace")


def test_saved_marks_are_found_and_read_whole(project):
    name = sha256(os.fsencode(project / "state.db")).hexdigest()[:24]
    folder = user_state_path("inspector", ensure_exists=True)
    released = json.loads(shutil.copy(STORED / "marks.json", folder / f"{name}.json").read_bytes())

    with open_database("state.db") as db:
        marks = msgspec.json.decode(msgspec.json.encode(saved.load(db)))

    del released["version"]
    assert only_the_keys_of(released, marks) == released
