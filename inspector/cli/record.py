"""`inspector record`."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

import click

from inspector.cli.output import notice
from inspector.errors import Refusal
from inspector.recording.recording import Recording
from inspector.sources import parse_file
from inspector.storage.sql.call_file import RECORDED_RUNS


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option(
    "--into", metavar="FILE", default=RECORDED_RUNS, show_default=True, help="A SQLite file."
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(into: str, words: tuple[str, ...]) -> None:
    """Run a program, and record its graphs' runs, even without a saver.

    The program is not changed, and sees no difference. Its output and exit status are its own.

    \b
    Examples:
      inspector record -- python app.py
      inspector record -- pytest
      inspector record -- langgraph dev
    """
    with Recording(parse_file(into), notice) as recording:
        status = _run(words, recording.environment())
    notice(recording.summary())
    if recording.has_threads:
        notice(f"Open it with: inspector open {shlex.quote(into)}")
    click.get_current_context().exit(status if status >= 0 else 128 - status)


def _run(words: Sequence[str], environment: Mapping[str, str]) -> int:
    try:
        program = subprocess.Popen(
            [shutil.which(words[0]) or words[0], *words[1:]], env=environment
        )
    except OSError as error:
        raise Refusal(
            f"{words[0]} cannot be started: {error.strerror}.",
            "Give the whole command, as in: inspector record -- python app.py",
        ) from None

    def pass_on(number: int, _: object) -> None:
        # A terminal gives ctrl+C to the program too, and a second would cut its clean-up short.
        if number != signal.SIGINT or not _in_foreground():
            program.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    ours = [getattr(signal, name) for name in names if hasattr(signal, name)]
    earlier = {number: signal.signal(number, pass_on) for number in ours}
    try:
        return program.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
