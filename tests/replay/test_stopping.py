"""A run stops whatever its node does, and nothing that it started stays behind."""

import signal
import subprocess
import sys
import threading

import pytest

from inspector.replay import (
    TO_THE_END,
    Cancel,
    Job,
    Output,
    RunOptions,
    Where,
)
from inspector.storage import SqliteAddress
from tests.support.commands import INSPECTOR, is_gone, posix_only

BUSY = """
    import re, subprocess

    def start(code, **options):
        return subprocess.Popen([sys.executable, "-c", code], **options).pid

    def hold_the_gil():
        re.match("(a+)+$", "a" * 60 + "b")

    def flood():
        while True:
            print("again")

    def busy(state):
        if not state.get("n"):
            asleep = "import time; time.sleep(600)"
            print("pids", os.getpid(), start(asleep), start(asleep, start_new_session=True))
        {work}
        return {{"n": 1}}

    builder = chain(a=logs("a"), busy=busy).add_edge("busy", "busy")
"""


def pids_in(text):
    return text.partition("pids")[2].partition("\n")[0].split()


@pytest.mark.parametrize("work", ["hold_the_gil()", "flood()", "pass"])
def test_a_cancel_ends_the_run_and_what_it_started(make_app, warm, work):
    app = make_app(BUSY.format(work=work))
    cancel, pids = Cancel(), []

    def cancel_once_busy(event):
        if isinstance(event, Output) and "pids" in event.text:
            pids.extend(pids_in(event.text))
            threading.Timer(0.3, cancel.set).start()

    options = RunOptions(input={}, recursion_limit=10**9)
    outcome = warm.start_thread(
        SqliteAddress(app.db), Where(), TO_THE_END, Job(options, cancel_once_busy, cancel=cancel)
    )

    assert (outcome.stopped, outcome.status, outcome.ran[0]) == (True, "pending", "a")
    assert [is_gone(pid) for pid in pids] == [True] * 3


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param("SIGINT", 130, marks=posix_only),
        pytest.param("SIGHUP", 129, marks=posix_only),
        (None, 1 if sys.platform == "win32" else -9),
    ],
)
def test_nothing_outlives_the_command(make_app, sent, status):
    app = make_app(BUSY.format(work="hold_the_gil()"))
    words = ["run", app.db, "--graph", app.target, "--input", "{}", "--name", "t"]
    heeding = sent and (lambda: signal.signal(getattr(signal, sent), signal.SIG_DFL))
    with subprocess.Popen(
        [*INSPECTOR, *words], stderr=subprocess.PIPE, text=True, preexec_fn=heeding
    ) as process:
        pids = next(filter(None, map(pids_in, process.stderr)))

        process.send_signal(getattr(signal, sent)) if sent else process.kill()

        assert (process.wait(), "Traceback" in process.stderr.read()) == (status, False)
    assert [is_gone(pid) for pid in pids] == [True] * 3
    assert app.state("t").next == ("busy",)


def test_a_dead_child_is_noticed_while_its_helper_prints(make_app):
    work = """print("helper", start("while True: print('y')")); time.sleep(0.5); os._exit(7)"""
    app = make_app(BUSY.format(work=work))

    outcome = app.command("run", "--input", "{}")

    assert "exited with 7" in outcome.json["error"]
    assert is_gone(outcome.stderr.partition("helper")[2].split()[0])


@posix_only
@pytest.mark.parametrize(
    ("setting", "printed", "status"),
    [
        ("", "tidied\n", 129),
        ("signal.signal(signal.SIGHUP, signal.SIG_IGN)", "went on\ntidied\n", 143),
    ],
)
def test_a_signal_lets_the_program_tidy_up_unless_it_is_ignored(setting, printed, status):
    program = f"""if True:
        import signal
        from inspector.signals import orderly_exit
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        {setting}
        with orderly_exit():
            try:
                signal.raise_signal(signal.SIGHUP)
                print("went on")
                signal.raise_signal(signal.SIGTERM)
            finally:
                signal.raise_signal(signal.SIGTERM)
                print("tidied")
    """

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (done.stdout, done.stderr, done.returncode) == (printed, "", status)
