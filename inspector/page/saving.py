"""Writing the page or the report, with secrets and redacted texts left out."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inspector.debugger.saved import bookmark_notes
from inspector.history import History
from inspector.history.traces import remember_thread
from inspector.page.finding import Section, finding
from inspector.page.report import report_text
from inspector.replay.forks.exporting import export
from inspector.sources import open_database, parse_file
from inspector.storage.new_files import refuse_existing, write_text
from inspector.values import printable
from inspector.values.redaction import Redactor


def is_page(file: str) -> bool:
    """Return whether a file's name asks for a page or a report, and not for a database."""
    return Path(file).suffix.lower() in (".html", ".md")


def save(
    history: History,
    file: str,
    redact: Redactor | None = None,
    note: str = "",
    results: Sequence[Section] = (),
) -> None:
    """Write a thread to a new `.html` or `.md` file.

    `note` is the user's own words, and `results` what the session found out, such as trials.
    """
    path, redact = Path(file).expanduser(), redact or Redactor()
    refuse_existing(path)
    remember_thread(history)

    def clean(text: str) -> str:
        return printable(redact(text), lines=True)

    with _redacted(history, redact) as shown:
        sections = list(finding(shown, note, results))
        if path.suffix.lower() == ".md":
            text = report_text(sections, clean)
        else:
            from inspector.page.document import page_text  # The template engine is slow to import.

            text = page_text(shown, sections, clean)
    write_text(path, text)


@contextmanager
def _redacted(history: History, redact: Redactor) -> Iterator[History]:
    """Yield a copy of the thread whose stored values are redacted.

    The views cut texts and split them into words, and a pattern would miss such pieces.
    """
    if not redact:
        yield history
        return
    with tempfile.TemporaryDirectory() as folder:
        copy, bookmarks = f"{folder}/redacted.db", bookmark_notes(history.opened_in)
        export(history, parse_file(copy), redact=redact, bookmarks=bookmarks)
        with open_database(copy) as db:
            yield History(db, history.thread)
