"""Finding the user's graph and interpreter, without running anything."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from inspector.errors import Refusal, Remedy, suggest
from inspector.protocol.code import Server, Target
from inspector.protocol.reports import Notice
from inspector.replay.process.given import KeptRun
from inspector.replay.process.interpreter import (
    NODE_WORKER,
    PYTHON_WORKER,
    find_node,
    named_python,
    projects_python,
)
from inspector.storage import Address

CONFIG_NAME = "langgraph.json"
SCRIPT = "script:"
"""Before a graph's place, it has that file loaded only up to its own first run of a graph."""
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")


class NoGraph(Refusal):
    """Nothing says where the code is."""


class Launch(NamedTuple):
    """What a child process is started with."""

    python: str
    """The interpreter. For a JavaScript graph it is Node."""
    folder: str
    variables: tuple[tuple[str, str], ...] = ()
    worker: Path = PYTHON_WORKER

    @property
    def command(self) -> list[str]:
        return [self.python, str(self.worker)]


def launch_without_a_project(folder: Path, *, javascript: bool) -> Launch:
    """Return how to start a worker that only edits rows."""
    if javascript:
        return Launch(find_node(None, folder), str(folder), worker=NODE_WORKER)
    return Launch(sys.executable, str(folder))


@dataclass(frozen=True)
class Project:
    graphs: Mapping[str, Target]
    """By the name that a user would give. Among several, the one that fits the thread is used."""
    launch: Launch = field(repr=False)
    root: Path
    """The folder that the graphs' names are relative to."""
    server: Server = field(default_factory=Server)
    settings_files: tuple[Path, ...] = ()
    notices: tuple[Notice, ...] = ()
    """What the user should be told once."""

    @property
    def python(self) -> str:
        return self.launch.python

    @property
    def label(self) -> str:
        if len(self.graphs) > 1:
            return f"one of the {len(self.graphs)} graphs of {_short(self.root / CONFIG_NAME)}"
        return describe_target(*self.graphs.values())


def describe_target(target: Target) -> str:
    place = _short(Path(target.file)) if target.file else target.module
    return f"{place}:{target.name}" if target.name else str(place)


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def find_project(
    graph: str | None,
    python: str | None,
    folder: Path,
    address: Address,
    metadata: Mapping[str, Any],
    kept: KeptRun,
    *,
    javascript: bool | None = None,
) -> Project:
    """Return the code for a thread, or for a new one.

    The thread's `metadata` may name its graph, and so may what was `kept` of its run. `javascript`
    says whether LangGraph.js recorded it.
    """
    project = _find_project(graph, python, folder, address, metadata, kept, javascript)
    if javascript not in (None, project.launch.worker == NODE_WORKER):
        recorder, other = ("LangGraph.js", "Python") if javascript else ("Python", "JavaScript")
        raise Refusal(
            f"This thread was recorded by {recorder}, and {project.label} is written in {other}.",
            "Name the graph that recorded it.",
            Remedy("graph"),
        )
    return project


def _find_project(
    graph: str | None,
    python: str | None,
    folder: Path,
    address: Address,
    metadata: Mapping[str, Any],
    kept: KeptRun,
    javascript: bool | None,
) -> Project:
    database = address.file
    folders = list(filter(None, (folder, address.home)))
    config = next((_Config(f / CONFIG_NAME) for f in folders if (f / CONFIG_NAME).is_file()), None)
    recorded = metadata.get("graph_id")
    python = python or _recorded_python(kept)
    is_served = config and recorded in config.graphs
    if not (graph or is_served) and (
        script := _recorded_script(kept, folders[::-1], required=not config)
    ):
        return _project({str(kept.graph): script[0]}, script[1], python, config)
    if graph and not (config and graph in config.graphs) and is_place(graph):
        return _project({graph: _target(graph, folder)}, folder, python, config)
    if metadata.get("inspector_sample") is True and (samples := _samples()):
        name = graph or str(recorded)
        own = config.graphs.get(name) if config else None
        if name in samples.graphs and (not own if graph else own != samples.graphs[name]):
            config, python = samples, python or sys.executable
    if config is None:
        beside = f" or beside {database.name}" if database else ""
        cause = f"There is no {CONFIG_NAME} in {folder}{beside}"
        way_out, remedy = (
            "Name the graph.",
            Remedy("graph", f"path/to/file.{'ts' if javascript else 'py'}:name"),
        )
        if graph:
            raise Refusal(f"{cause} to look up the graph {graph!r} in.", way_out, remedy)
        raise NoGraph(f"This needs the graph's code. {cause}.", way_out, remedy)
    if graph and graph not in config.graphs:
        raise Refusal(f"{config.file} has no graph {graph!r}.", suggest(graph, config.graphs))
    name = graph or str(recorded)
    names = [name] if name in config.graphs else list(config.graphs)
    names = [n for n in names if _is_javascript(config.graphs[n]) == bool(javascript)] or names
    targets = {n: _target(config.graphs[n], config.root, len(names) == 1) for n in names}
    return _project(targets, config.root, python, config)


def _recorded_python(kept: KeptRun) -> str | None:
    """Return the recorded interpreter if it is a Python here. A database may come from anyone."""
    name = os.path.basename(str(kept.python))
    is_python = re.fullmatch(r"python[\d.]*(\.exe)?", name) and os.path.isfile(str(kept.python))
    return kept.python if is_python else None


def _recorded_script(
    kept: KeptRun, folders: Sequence[Path], *, required: bool
) -> tuple[Target, Path] | None:
    """Find the file that a recording names. A database may come from anyone, so it is checked."""
    file, _, name = str(kept.graph).rpartition(":")
    having = [folder for folder in folders if file and (folder / file).is_file()]
    for folder in having:
        if _is_as_recorded(folder / file, kept):
            return Target(str(folder / file), None, name, script=not kept.graph_imported), folder
    if having and required:
        raise NoGraph(
            f"The recording names {file}, and nothing shows that {_short(having[0] / file)} is"
            " the file that it recorded.",
            "If it is, name it.",
            Remedy("graph", f"{SCRIPT}{_short(having[0] / file)}:{name}"),
        )
    return None


def _is_as_recorded(file: Path, kept: KeptRun) -> bool:
    """Return whether it lies where the recorded one did, edited or not, or has the same bytes."""
    place = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()
    try:
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:
        return False
    return place == kept.graph_place or digest == kept.graph_digest


def _project(
    graphs: dict[str, Target], root: Path, python: str | None, config: "_Config | None"
) -> Project:
    homes = [root, *(Path(target.file).parent for target in graphs.values() if target.file)]
    variables = tuple(config.variables().items()) if config else ()
    files = config.files() if config else ()
    notices = [
        Notice(f"{CONFIG_NAME} names {file} as its env, which is not there.")
        for file in files
        if not file.exists()
    ]
    if all(_is_javascript(target.file or "") for target in graphs.values()):
        launch = Launch(find_node(python, root), str(root), variables, NODE_WORKER)
        return Project(graphs, launch, root, Server(), files, tuple(notices))
    found = named_python(python) if python else projects_python(homes + _source_root(config))
    if found is None:
        text = "The project has no environment, so the graph runs in the inspector's own Python."
        notices.append(Notice(text, (Remedy("python"),)))
    launch = Launch(found or sys.executable, str(root), variables)
    server = config.server() if config else Server()
    return Project(graphs, launch, root, server, files, tuple(notices))


def _source_root(config: "_Config | None") -> list[Path]:
    root = config.section("source").get("root") if config else None
    return [Path(os.path.abspath(config.root / root))] if config and isinstance(root, str) else []


def is_place(graph: str) -> bool:
    """Return whether a graph is named by its file or module, and not as in `langgraph.json`."""
    return ":" in graph or graph.endswith((".py", *_JAVASCRIPT))


def _is_javascript(place: str) -> bool:
    return _split(place)[0].endswith(_JAVASCRIPT)


def _split(text: str) -> tuple[str, str]:
    """Split `place:name`. The colon of a Windows drive does not count."""
    found = re.fullmatch(r"(.*):([^:/\\]*)", text)
    is_drive = found and len(found[1]) == 1 and text.endswith((".py", *_JAVASCRIPT))
    return (found[1], found[2]) if found and not is_drive else (text, "")


def _target(text: str, root: Path, must_exist: bool = True) -> Target:
    if text.startswith(SCRIPT) and _split(text)[0].endswith((".py", *_JAVASCRIPT)):
        return _target(text.removeprefix(SCRIPT), root)._replace(script=True)
    place, name = _split(text)
    if not place.endswith((".py", *_JAVASCRIPT)) and all(
        part.isidentifier() for part in place.split(".")
    ):
        return Target(None, place, name or None)
    file = Path(os.path.abspath(root / os.path.expanduser(place.replace("\\", "/"))))
    if must_exist and not os.path.isfile(file):
        nearby = sorted(path.name for path in file.parent.glob(f"*{file.suffix or '.py'}"))
        raise Refusal(
            f"There is no file {_short(file)} to load the graph from.",
            suggest(file.name, nearby) or "Write it like path/to/file.py:name or module:name.",
        )
    return Target(str(file), None, name or None)


def _samples() -> "_Config | None":
    spec = find_spec("sample_graphs")
    return _Config(Path(spec.origin).with_name(CONFIG_NAME)) if spec and spec.origin else None


class _Config:
    def __init__(self, file: Path) -> None:
        self.file, self.root = file, file.parent
        try:
            document = json.loads(file.read_bytes())
        except (OSError, ValueError) as error:
            raise Refusal(f"{file} cannot be read: {error}.", "It must be strict JSON.") from None
        entries = document.get("graphs") if isinstance(document, dict) else None
        places = {
            name: entry.get("path") if isinstance(entry, dict) else entry
            for name, entry in (entries.items() if isinstance(entries, dict) else ())
        }
        if not places or not all(isinstance(place, str) for place in places.values()):
            raise Refusal(
                f"{file} names no graphs.", 'Write {"graphs": {"agent": "./agent.py:graph"}}.'
            )
        self.graphs: dict[str, str] = {name: str(place).strip() for name, place in places.items()}
        self._document = document
        self._env = document.get("env") or {}
        self._dependencies = document.get("dependencies") or []
        if not isinstance(self._env, str | dict) or not isinstance(self._dependencies, list):
            raise Refusal(
                f"{file} has an `env` or `dependencies` of the wrong kind.",
                "`env` is a file's name or an object, and `dependencies` a list.",
            )

    def files(self) -> tuple[Path, ...]:
        return (self.file, self.root / self._env) if isinstance(self._env, str) else (self.file,)

    def variables(self) -> dict[str, str]:
        from dotenv import dotenv_values

        variables = self._env
        if isinstance(variables, str):
            file = self.root / variables
            try:
                variables = dotenv_values(file, encoding="utf-8-sig")
            except (OSError, ValueError) as error:
                raise Refusal(f"{file} cannot be read: {error}.", "Save it as UTF-8.") from None
        return {name: str(value) for name, value in variables.items() if value is not None}

    def section(self, *keys: str) -> dict[str, Any]:
        found: dict[str, Any] = self._document
        for key in keys:
            if not isinstance(found := found.get(key) or {}, dict):
                raise Refusal(f"{self.file} has a `{key}` of the wrong kind.", "It is an object.")
        return found

    def server(self) -> Server:
        places = [place for place in self.graphs.values() if not _is_javascript(place)]
        store, index = self.section("store").get("path"), dict(self.section("store", "index"))
        embed = str(index.get("embed"))
        if store and ":" not in str(store):
            store = ":".join(str(store).rsplit(".", 1))
        return Server(
            graphs=[_target(place, self.root, must_exist=False) for place in places],
            import_path=self._import_path(),
            store=_target(str(store), self.root, must_exist=False) if store else None,
            search_index=index or None,
            serde=self.section("checkpointer", "serde") or None,
            embed=_target(embed, self.root, must_exist=False) if ".py:" in embed else None,
        )

    def _import_path(self) -> list[str]:
        """Return the dependencies that are folders. Packages are the interpreter's business."""
        local = [self.root, *(self.root / str(dependency) for dependency in self._dependencies)]
        folders = [each for folder in local for each in (folder, folder / "src")]
        return [os.path.abspath(folder) for folder in folders if os.path.isdir(folder)]
