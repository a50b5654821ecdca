"""The page: one HTML file that holds the finding and every step, and asks for nothing outside."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from inspector.analysis.calls import ModelCall, calls_from
from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.diff.checkpoints import diff_step
from inspector.analysis.shape import is_hook, observe, without_middleware
from inspector.analysis.story.summary import changed_nothing
from inspector.debugger.position import Position
from inspector.history import Checkpoint, History, ending_at, graph_path, turn_at
from inspector.history.channels import START
from inspector.history.titles import opening_of
from inspector.history.wording import (
    ENDING_ROLES,
    ending_text,
    shortened,
    step_number,
    step_place,
)
from inspector.page.drawing import HEIGHT, GraphLayout, draw
from inspector.page.finding import Section
from inspector.page.fragments import Fragments
from inspector.values import one_line
from inspector.values.conversation import conversations_in
from inspector.views.call import call_heading, call_place, reply_rows, request_rows
from inspector.views.cause import MARK
from inspector.views.cause_marks import marks_by_step
from inspector.views.change import diff_rows
from inspector.views.rows import BLANK, Row, Spans, note
from inspector.views.timeline import (
    ToldStep,
    branch_spans,
    cost_spans,
    read_step,
    remark_spans,
    step_spans,
    told_steps,
)

_MOST_NODES = 300
_LONGEST_LABEL = 32


class PageStep(NamedTuple):
    id: str
    number: str
    place: str
    depth: int
    turn: Spans
    """The heading of the turn that begins here."""
    heading: Spans
    spans: Spans
    cost: Spans
    ending: Spans
    panes: dict[str, int]
    """The fragment for each tab that has something to show."""
    graph: int
    ran: list[str]
    next: list[str]


def page_text(history: History, sections: Sequence[Section], clean: Callable[[str], str]) -> str:
    """Return the page. `clean` makes each recorded text fit to hand on; the template escapes it."""
    templates = Environment(
        loader=PackageLoader("inspector.page", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    reader = _StepReader(history, templates, clean)
    steps = list(reader.steps())
    painted = [
        (title, [reader.fragments.paint.row(row) for row in rows]) for title, rows in sections
    ]
    style, script = (_asset(name) for name in ("page.css", "page.js"))
    return templates.get_template("page.html").render(
        title=opening_of(history, history.checkpoints) or history.thread,
        thread=history.thread,
        sections=painted,
        steps=steps,
        graphs=[(path, _drawing(history, path, clean)) for path in reader.graphs],
        box_height=HEIGHT,
        fragments=reader.fragments,
        clean=clean,
        style=style,
        script=script,
        digest=lambda text: b64encode(sha256(text.encode()).digest()).decode(),
    )


def _asset(name: str) -> Markup:
    return Markup(files("inspector.page").joinpath("assets", name).read_text(encoding="utf-8"))


def _drawing(
    history: History, path: tuple[str, ...], clean: Callable[[str], str]
) -> GraphLayout | None:
    shape = without_middleware(observe(history, path), lambda _: False)
    labels = {n.name: _label(clean(n.name)) for n in shape.nodes}
    return draw(shape, labels) if len(labels) <= _MOST_NODES else None


def _label(node: str) -> str:
    return shortened(node.strip("_").replace("Middleware.", "."), _LONGEST_LABEL)


class _StepReader:
    def __init__(
        self, history: History, templates: Environment, clean: Callable[[str], str]
    ) -> None:
        self._history = history
        self.fragments = Fragments(templates, clean, self._link)
        self.graphs: dict[tuple[str, ...], int] = {}
        self._marks = marks_by_step(history)
        self._shown_at: dict[str, str] = {}
        """For each checkpoint, itself, or the step after it if it is left out."""

    def _link(self, position: Position) -> str | None:
        is_here = position.thread == self._history.thread
        return self._shown_at.get(position.checkpoint.id) if is_here else None

    def steps(self) -> Iterator[PageStep]:
        passed: list[ToldStep] = []
        with CapturedCalls(self._history) as captured:
            for told in told_steps(self._history):
                calls, ending = self._calls(told.checkpoint, captured), self._ending(told)
                passed.append(told)
                if calls or ending or not self._says_nothing(told):
                    self._shown_at |= {each.checkpoint.id: told.checkpoint.id for each in passed}
                    yield self._step(passed, calls, ending)
                    passed = []

    def _says_nothing(self, told: ToldStep) -> bool:
        """Return whether it is an input, which the next step shows, or idle middleware."""
        history, at, step = self._history, told.checkpoint, told.step
        is_followed = len(history.children(at)) == 1 and not history.calls(at)
        if told.branches_off or step.problem or history.edits(at) or not is_followed:
            return False
        is_idle = all(map(is_hook, step.ran)) and changed_nothing(history, at, step)
        return step.source == "input" or is_idle

    def _calls(self, at: Checkpoint, captured: CapturedCalls) -> list[ModelCall]:
        """Return the calls that made a step, and at the end of a branch those that came after."""
        history, parent = self._history, self._history.parent(at)
        starts = filter(None, [parent, None if history.children(at) else at])
        return [call for start in starts for call in calls_from(history, start, captured)]

    def _ending(self, told: ToldStep) -> Spans:
        ending = ending_at(self._history, told.checkpoint)
        return [(ending_text(ending), ENDING_ROLES[ending.name])] if ending else told.ending

    def _step(self, passed: list[ToldStep], calls: Sequence[ModelCall], ending: Spans) -> PageStep:
        """Describe the last of these steps, under the headings of those that are left out."""
        history, told = self._history, passed[-1]
        at, detail, turn = told.checkpoint, read_step(history, told.checkpoint), []
        if not told.depth and any(history.begins_turn(each.checkpoint) for each in passed):
            said = one_line(turn_at(history, at).said, 120)
            turn = [(f"Turn {history.turn_number(at):,}  ", "bold"), (said, "dim")]
        mark = [(f"{MARK} ", "bad")] if at.id in self._marks else []
        return PageStep(
            at.id,
            step_number(told.step.number),
            step_place(at, told.step.number),
            told.depth,
            turn,
            passed[0].heading,
            [*mark, *branch_spans(told), *remark_spans(detail), *step_spans(detail.summary)],
            cost_spans(detail),
            ending,
            self._panes(at, calls, ending),
            self.graphs.setdefault(graph_path(at.ns), len(self.graphs)),
            list(dict.fromkeys(told.step.ran)),
            list(dict.fromkeys(told.step.next)),
        )

    def _panes(self, at: Checkpoint, calls: Sequence[ModelCall], ending: Spans) -> dict[str, int]:
        history, fragments = self._history, self.fragments
        diff = diff_step(history, at)
        changes: Iterable[Row]
        changes = [note(diff.problem, "bad")] if diff.problem else diff_rows(diff, full=True)
        if len(ran := history.step(at).ran) == 1 and ran != [START]:  # It is named once.
            by = Row([("changed by ", "dim"), (ran[0], "node")])
            changes = [by, *(row._replace(right=()) for row in changes)]
        marks = [row._replace(position=None) for row in self._marks.get(at.id, ())]
        after = [BLANK, Row(ending, wraps=True)] if ending else []
        panes = {"changes": fragments.rows([*marks, *[BLANK] * bool(marks), *changes, *after])}
        if history.record(at).readable and (values := history.values(at)):
            panes["state"] = fragments.state(values)
            if lists := conversations_in(values):
                panes["messages"] = fragments.conversations(values, lists)
        if calls:
            panes["model"] = fragments.rows(row for call in calls for row in _call_rows(call))
        return panes


def _call_rows(call: ModelCall) -> Iterator[Row]:
    yield from (Row(call_place(call)), call_heading(call))
    yield from (note(warning, "warn") for warning in call.warnings)
    if not call.request:
        yield note("The request was not captured, so only the reply is known.")
    yield from (*request_rows(call), *reply_rows(call), BLANK)
