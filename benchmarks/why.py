"""How often `why` finds a planted cause, and in how many calls of a model over HTTP.

python -m benchmarks.why [--seeds 20] [--only steady]
"""

import argparse
import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import planted
from inspector.analysis.why.symptom import Symptom
from inspector.history import History
from inspector.replay import Job, LocalRunner, RunOptions
from inspector.replay.why.explaining import BUDGET, Inquiry, explain
from inspector.sources import open_database

ONE_SENTENCE = ["tool_result", "system", "user_turn", "tool_description", "paraphrase"]
CELLS = {
    "steady": (list(planted.FAMILIES), (1, 0), BUDGET),
    "one": (ONE_SENTENCE, (0.9, 0.1), BUDGET),
    "several": (["both", "either", "subagent", "summary"], (0.9, 0.1), BUDGET),
    "weak": (ONE_SENTENCE, (0.7, 0.2), 300),
}
_numbers = itertools.count()


def cpu_seconds():
    """Return the CPU time of this process, which also serves the model, and of its children."""
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def search(runner, family, seed, rates, budget):
    """Return the score of one search, its calls, and the CPU seconds that each trial took."""
    # A name of its own lets a warm child load each app.
    folder = runner.folder / (name := f"app_{next(_numbers)}")
    truth = planted.make(folder, family, seed, rates)
    runner.graph = f"{shutil.copy(folder / 'app.py', folder / f'{name}.py')}:graph"
    target, effects = truth["target"], folder / "effects.log"
    symptom = Symptom(target.get("says"), target.get("calls"), target.get("wrong_if"))
    # The nodes of `plain` must run, and each adds a line to that file.
    job = Job(RunOptions(allow=(str(effects),) if family == "plain" else ()))
    with planted.serving(folder) as model, open_database(str(folder / "state.db")) as db:
        good = History(db, "good") if family == "plain" else None
        inquiry = Inquiry(History(db, "bad"), symptom, good=good, prove=True, budget=budget)
        before = cpu_seconds()
        found = explain(lambda: runner, inquiry, job)
        seconds = cpu_seconds() - before
    assert found.spent.calls == model.counts["requests"] <= budget
    assert not model.counts["refused"]
    assert family == "plain" or not effects.read_text()
    shutil.rmtree(folder)
    score = planted.score(truth, [cause.text for cause in found.all_causes()])
    return score, found.spent.trials, seconds / found.spent.trials


def report(name, results):
    scores, calls, seconds = zip(*results, strict=True)
    found, false = (sum(bool(score[key]) for score in scores) for key in ("found", "false"))
    print(
        f"{name:28} found {found:3} of {len(scores):3}, {false} false,"
        f" median {statistics.median(calls):5.1f} calls,"
        f" {1000 * statistics.median(seconds):.0f} ms of CPU a trial",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", choices=CELLS, action="append")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, LocalRunner(folder=Path(folder)) as runner:
        for cell in given.only or CELLS:
            families, rates, budget = CELLS[cell]
            results = []
            for family in families:
                own = [search(runner, family, seed, rates, budget) for seed in range(given.seeds)]
                report(f"  {family}", own)
                results += own
            report(f"{cell}, at {100 * rates[0]:.0f}/{100 * rates[1]:.0f}", results)


if __name__ == "__main__":
    main()
