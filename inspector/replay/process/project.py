"""Finding the user's graph and interpreter, without running anything."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from inspector.errors import Refusal, Remedy, suggest
from inspector.worker.protocol.code import Target

CONFIG_NAME = "langgraph.json"
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")


class NoGraph(Refusal):
    """Nothing says where the code is."""


class Launch(NamedTuple):
    """What a child process is started with."""

    python: str
    folder: str
    variables: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Project:
    graphs: Mapping[str, Target]
    """By the name that a user would give. Among several, the one that fits the thread is used."""
    launch: Launch = field(repr=False)
    root: Path
    """The folder that the graphs' names are relative to."""
    import_path: tuple[str, ...] = ()
    settings_files: tuple[Path, ...] = ()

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
    database: Path | None,
    metadata: Mapping[str, Any],
) -> Project:
    """`metadata` is the thread's, which may name its graph."""
    folders = [folder, *([database.parent] if database else [])]
    config = next((_Config(f / CONFIG_NAME) for f in folders if (f / CONFIG_NAME).is_file()), None)
    recorded = metadata.get("graph_id")
    if graph and not (config and graph in config.graphs) and _is_place(graph):
        return _project({graph: _target(graph, folder)}, folder, python, config)
    if metadata.get("inspector_sample") is True and (samples := _samples()):
        name = graph or str(recorded)
        own = config.graphs.get(name) if config else None
        if name in samples.graphs and (not own if graph else own != samples.graphs[name]):
            config, python = samples, python or sys.executable
    if config is None:
        beside = f" or beside {database.name}" if database else ""
        cause = f"There is no {CONFIG_NAME} in {folder}{beside}"
        way_out, remedy = "Name the graph.", Remedy("graph", "path/to/file.py:name")
        if graph:
            raise Refusal(f"{cause} to look up the graph {graph!r} in.", way_out, remedy)
        raise NoGraph(f"This needs the graph's code. {cause}.", way_out, remedy)
    if graph and graph not in config.graphs:
        raise Refusal(f"{config.file} has no graph {graph!r}.", suggest(graph, config.graphs))
    name = graph or str(recorded)
    names = [name] if name in config.graphs else list(config.graphs)
    names = [n for n in names if not _is_javascript(config.graphs[n])] or names
    targets = {n: _target(config.graphs[n], config.root, len(names) == 1) for n in names}
    return _project(targets, config.root, python, config)


def _project(
    graphs: dict[str, Target], root: Path, python: str | None, config: "_Config | None"
) -> Project:
    homes = [root, *(Path(target.file).parent for target in graphs.values() if target.file)]
    variables = tuple(config.variables().items()) if config else ()
    return Project(
        graphs,
        Launch(find_python(python, homes), str(root), variables),
        root,
        (*(config.import_path() if config else ()), str(root)),
        config.files() if config else (),
    )


def _is_place(graph: str) -> bool:
    return ":" in graph or graph.endswith((".py", *_JAVASCRIPT))


def _is_javascript(place: str) -> bool:
    return (place.rpartition(":")[0] or place).endswith(_JAVASCRIPT)


def _target(text: str, root: Path, must_exist: bool = True) -> Target:
    place, _, name = text.rpartition(":") if ":" in text else (text, "", "")
    if _is_javascript(text):
        raise Refusal(f"{text} is a JavaScript graph.", "Only Python graphs can be run.")
    if not place.endswith(".py") and all(part.isidentifier() for part in place.split(".")):
        return Target(None, place, name or None)
    file = Path(os.path.abspath(root / os.path.expanduser(place.replace("\\", "/"))))
    if must_exist and not os.path.isfile(file):
        nearby = sorted(path.name for path in file.parent.glob("*.py"))
        raise Refusal(
            f"There is no file {_short(file)} to load the graph from.",
            suggest(file.name, nearby) or "Write it like path/to/file.py:name or module:name.",
        )
    return Target(str(file), None, name or None)


def find_python(given: str | None, homes: list[Path]) -> str:
    """Never through a symbolic link, which would leave its virtual environment behind."""
    if given:
        path = os.path.expanduser(given)
        if found := shutil.which(os.path.join(path, "bin/python") if os.path.isdir(path) else path):
            return os.path.abspath(found)
        raise Refusal(
            f"There is no interpreter {given}.",
            "Give its path.",
            Remedy("python", ".venv/bin/python"),
        )
    environments = [folder / ".venv" for home in homes for folder in _up_to_project(home)]
    environments += [Path(p) for v in ("VIRTUAL_ENV", "CONDA_PREFIX") if (p := os.environ.get(v))]
    pythons = (shutil.which(environment / "bin/python") for environment in environments)
    return str(next(filter(None, pythons), sys.executable))


def _up_to_project(folder: Path) -> list[Path]:
    """A folder, and the nearest above it that is the top of a project."""
    marks = ("pyproject.toml", "requirements.txt", ".git")
    tops = (f for f in (folder, *folder.parents) if any(os.path.exists(f / m) for m in marks))
    return [folder, next(tops, folder)]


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

    def import_path(self) -> list[str]:
        """The dependencies that are folders. Packages are the interpreter's business."""
        local = [self.root / str(dependency) for dependency in self._dependencies]
        folders = [each for folder in local for each in (folder, folder / "src")]
        return [os.path.abspath(folder) for folder in folders if os.path.isdir(folder)]
