"""Finding the Python or the Node that a project runs under, and the worker for each."""

import os
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from inspector.errors import Refusal, Remedy

PYTHON_WORKER = Path(__file__).parents[2] / "worker" / "__main__.py"
NODE_WORKER = Path(__file__).parents[2] / "worker_node" / "start.mjs"

# On Windows a virtual environment has it under Scripts, and conda's at the top.
_WITHIN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")
_PROJECT_MARKS = ("pyproject.toml", "requirements.txt", ".git")


def named_python(given: str) -> str:
    """Return the interpreter that a path, a command or an environment's folder names."""
    path = os.path.expanduser(given)
    if found := _python_in(Path(path)) if os.path.isdir(path) else shutil.which(path):
        # Never through a symbolic link, which would leave its virtual environment behind.
        return os.path.abspath(found)
    example = r".venv\Scripts\python.exe" if os.name == "nt" else ".venv/bin/python"
    raise Refusal(f"There is no interpreter {given}.", "Give its path.", Remedy("python", example))


def find_node(given: str | None, root: Path) -> str:
    """Return the Node that was named as the interpreter, or else the project's, or else PATH's."""
    if given and Path(given).stem.startswith("node"):
        return named_python(given)
    own = [str(folder / "node_modules" / ".bin") for folder in (root, *root.parents)]
    if found := shutil.which("node", path=os.pathsep.join([*own, *os.get_exec_path()])):
        return os.path.abspath(found)
    raise Refusal(
        "This needs Node, and there is no `node` on PATH.",
        "Install Node 20.6 or newer, for example with: nvm install --lts",
    )


def projects_python(homes: Sequence[Path]) -> str | None:
    """Return the Python of the project that these folders are in, or of the active environment."""
    folders = [folder for home in homes for folder in _up_to_project(home)]
    folders += [workspace for folder in folders for workspace in _uv_workspaces(folder)]
    names = filter(None, (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv"))
    environments = [folder / name for name in names for folder in folders]
    environments += [Path(p) for v in ("VIRTUAL_ENV", "CONDA_PREFIX") if (p := os.environ.get(v))]
    return next(filter(None, map(_python_in, environments)), None)


def _python_in(environment: Path) -> str | None:
    found = (shutil.which(str(environment / place)) for place in _WITHIN_ENVIRONMENT)
    return next(filter(None, found), None)


def _up_to_project(folder: Path) -> list[Path]:
    """Return a folder, and the nearest above it that is the top of a project."""
    above = (folder, *folder.parents)
    tops = (top for top in above if any(os.path.exists(top / mark) for mark in _PROJECT_MARKS))
    return [folder, next(tops, folder)]


def _uv_workspaces(member: Path) -> Iterator[Path]:
    for top in member.parents:
        try:
            project = tomllib.loads((top / "pyproject.toml").read_text(encoding="utf-8-sig"))
            workspace = project["tool"]["uv"]["workspace"]
            members, excluded = (
                {path for pattern in workspace.get(key, ()) for path in _matches(top, pattern)}
                for key in ("members", "exclude")
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue
        if member in members - excluded:
            yield top


def _matches(top: Path, pattern: str) -> list[Path]:
    from glob import glob

    return [top / found for found in glob(pattern, root_dir=top, recursive=True)]
