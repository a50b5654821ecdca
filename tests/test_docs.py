"""The manual agrees with the product."""

import re
import shlex
from pathlib import Path

import click
import pytest

from docs import make_keys
from inspector.cli.main import COMMANDS, cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A command, and what the page shows under it.
EXAMPLE = re.compile(
    r"^(?:\$ | {4})?inspector (\w+ .*)\n((?:(?!\$ |```|\s*inspector )(?:.+|(?=\n {4}))\n)*)",
    re.MULTILINE,
)


def examples(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    return [
        (words, shown)
        for line, shown in EXAMPLE.findall(text)
        if (words := shlex.split(line, comments=True))[0] in COMMANDS
    ]


def on_the_demo(page):
    on_screen = ("open", "mcp")
    return [(w, shown) for w, shown in examples(page) if "demo.db" in w and w[0] not in on_screen]


def steady_words(text):
    """Ids, times and counts differ from one recording to the next, and units with them."""
    return {word for word in re.findall(r"\w{3,}", text) if not re.search(r"\d", word)}


@pytest.mark.parametrize("page", [*filter(on_the_demo, PAGES)], ids=lambda page: page.name)
def test_the_examples_on_the_demo_print_what_the_page_shows(page, demo_db, inspector, monkeypatch):
    monkeypatch.chdir(demo_db.parent)
    for words, shown in on_the_demo(page):
        outcome = inspector(*words)
        printed = outcome.stdout + outcome.stderr
        assert outcome.status in (0, 1), (words, printed)
        assert outcome.stdout, (words, printed)
        if "--repeat" not in words:  # Trials come out differently each time.
            assert steady_words(shown) <= steady_words(printed), (words, printed)


def test_every_option_in_an_example_exists():
    for page in PAGES:
        for (name, *words), _ in examples(page):
            command = cli.get_command(click.Context(cli), name)
            known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            ours = words[: words.index("--")] if "--" in words else words
            flags = set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(ours)))
            assert flags <= known, (page.name, name)


def test_the_readmes_commands_find_and_mend_the_fault(demo_db, inspector, monkeypatch):
    monkeypatch.chdir(demo_db.parent)
    blame, resume = (inspector(*words) for words, _ in on_the_demo(ROOT / "README.md"))
    assert "coupon" in blame.stdout
    assert resume.json["status"] == "done"


def test_the_list_of_keys_is_current():
    assert make_keys.PAGE.read_text(encoding="utf-8") == make_keys.page(), "run `make docs`"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_documented_and_shows_an_example(inspector, command):
    assert re.search(rf"`{command}[ `]", (ROOT / "docs/commands.md").read_text(encoding="utf-8"))
    assert re.search(rf"Examples?:\n\s+inspector {command}\b", inspector(command, "--help").stdout)


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
        for file, anchor in links:
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
