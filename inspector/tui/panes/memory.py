"""The Memory tab: the namespaces and items of a LangGraph store, where the database has one."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from inspector.analysis.memory import Namespace, has_store, items, namespaces
from inspector.debugger.state import State
from inspector.history.wording import age, counted
from inspector.storage import Database
from inspector.tui.lanes import Lane
from inspector.tui.lines import Row
from inspector.tui.panes.pane import hint
from inspector.tui.panes.tree import Branch, TreePane

_OPEN_NAMESPACES = 5


class MemoryPane(TreePane):
    label = "Memory"
    offered = False
    follows_cursor = False
    _read: tuple[Database, int] | None = None

    def follow(self, state: State) -> None:
        if not state.revision or self._read == (state.db, state.revision):
            return
        self._read = state.db, state.revision

        def found(present: bool) -> None:
            self.offered = present
            self.frame.retitle()
            if self.display:
                self.reload()

        self.host.jobs.start(Lane.STORE, partial(has_store, state.db), found, overtake=False)

    def reload(self) -> None:
        """The store belongs to no thread, so this pane does not follow the cursor."""
        if self._read:
            work = partial(self._listing, self._read[0], self.text_width)
            self.host.jobs.start(Lane.MEMORY, work, self.set_rows)

    def on_show(self) -> None:
        self.reload()

    def _listing(self, db: Database, width: int) -> list[Row]:
        limit = self.shown(())
        spaces = list(islice(namespaces(db), limit + 1))
        rows = [
            row
            for space in spaces[:limit]
            for row in self._namespace(db, space, width, len(spaces) <= _OPEN_NAMESPACES)
        ]
        if len(spaces) > limit:
            rows.append(self.more_row((), "", "more namespaces"))
        return rows or hint("The store is empty.", width)

    def _namespace(
        self, db: Database, space: Namespace, width: int, open_by_default: bool
    ) -> Iterator[Row]:
        key = (space.name,)
        is_open = self._open.get(key, open_by_default)
        spans = [("▾ " if is_open else "▸ ", "dim"), (" › ".join(space.labels), "node")]
        yield Row([*spans, (f"  {counted(space.items, 'item')}", "dim")], key=key, item=is_open)
        if is_open:
            for item in islice(items(db, space.name), limit := self.shown(key)):
                updated = age(item.updated.isoformat()) if item.updated else ""
                branch = Branch((*key, item.key), item.key, item.value, remark=updated)
                yield from self.branch_rows(branch, width, 1)
            if space.items > limit:
                yield self.more_row(key, "", counted(space.items - limit, "more item"))
