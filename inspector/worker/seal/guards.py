"""The guards on the standard library: sockets, files and processes."""

import asyncio
import contextlib
import gc
import io
import logging
import os
import re
import socket
import ssl
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial, wraps
from typing import Any
from weakref import WeakSet

from ...protocol.refusal import Refusal, Remedy
from ...protocol.seal import Kind
from .clients import guard_native_clients, unguarded
from .gate import SEAL, act, is_no_stop
from .judging import CallStack, note_starter, temporary_paths
from .patching import check_before, when_imported
from .sqlite import expire_cached_statements, guard_sqlite

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_NO_FILES = (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty")
_SHELLS = ("sh", "bash", "zsh", "dash")

_host_names: dict[tuple[str, int], str] = {}
"""The name that each address and port was last resolved from."""
_open_files: dict[tuple[int, int], tuple[Kind, tuple[str, ...]]] = {}
"""What a write to each device and inode would do."""
_guarded: "WeakSet[Any]" = WeakSet()


def install() -> None:
    """Wrap what the user's import may keep hold of. The wraps do nothing while the seal is open."""
    logging.getLogger("asyncio").addFilter(is_no_stop)
    _guard_sockets()
    _note_temporary_paths()
    _note_who_starts_tasks()
    check_before(os, "write writev pwrite pwritev", _writing_to_descriptor)
    guard_sqlite()
    when_imported("multiprocessing.process", _guard_process_start)
    when_imported("multiprocessing.connection", _guard_process_messages)
    guard_native_clients()
    if hasattr(os, "register_at_fork"):  # A process that was allowed cannot reach the parent.
        os.register_at_fork(after_in_child=lambda: setattr(SEAL, "closed", False))


def close() -> None:
    """Close the seal, after guarding the files that are open."""
    if unguarded and not SEAL.permit.allowed.everything:
        raise Refusal(
            f"This release of {unguarded[0]} is not one that the inspector knows, so it cannot"
            " stop what is done with it.",
            "Upgrade the inspector, or let the code act.",
            Remedy("allow", "all"),
        )
    _listen_to_audit_events()
    SEAL.close()
    if SEAL.opened_files:
        SEAL.opened_files = False
        _guard_open_files()
        if sys.version_info < (3, 11):
            expire_cached_statements()


@cache
def stop_tracing() -> None:
    """Keep LangSmith from queueing runs that the seal would not let it send."""
    import langsmith

    if configure := getattr(langsmith, "configure", None):
        configure(enabled=False)


@contextlib.contextmanager
def loading(*, sealed: bool) -> Iterator[None]:
    """Surround the loading of a graph. Only a recorded script is loaded `sealed`."""
    if sealed:
        close()
        SEAL.has_run_a_script = True
    SEAL.loading = True
    try:
        with contextlib.nullcontext() if sealed else SEAL.importing():
            yield
    finally:
        SEAL.loading = False
        SEAL.closed &= not SEAL.permit.acts


@cache
def _listen_to_audit_events() -> None:
    """Watch Python's audit events from now on.

    It is not done before it is needed: the hook cannot be removed, and slows `deepcopy` down.
    """
    checks: dict[str, Callable[..., None]] = {
        "open": _opening,
        "os.mkdir": _making_folder,
        "os.rename": lambda old, new, *_: _changing(old) or _changing(new),
        "os.link": lambda _, new, *__: _changing(new),
        "os.symlink": lambda _, new, *__: _changing(new),
        **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), _removing),
        **dict.fromkeys(("os.truncate", "os.chmod", "os.chown", "os.utime"), _changing),
        **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), _connecting),
        "subprocess.Popen": lambda program, words, *_: _starting(words or program),
        "os.system": lambda command: _starting(["sh", "-c", command]),
        **dict.fromkeys(("os.exec", "os.posix_spawn", "os.startfile"), _spawning),
        "os.spawn": lambda _, program, *__: _spawning(program),
        **dict.fromkeys(("os.fork", "os.forkpty"), lambda: _starting([sys.executable])),
        **dict.fromkeys(("os.kill", "os.killpg"), _signalling),
    }

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in checks and SEAL.closed:
            checks[event](*arguments)

    sys.addaudithook(hear)


def _guard_sockets() -> None:
    resolve = socket.getaddrinfo

    @wraps(resolve)
    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        # asyncio calls it on a thread that knows no task, and is checked before that.
        if SEAL.closed and (SEAL.is_in_scope() or CallStack.here().users):
            _resolving(None, host, port)
        found = resolve(host, port, *args, **kwargs)
        if host:
            _host_names.update({(str(at[0]), int(at[1])): os.fsdecode(host) for *_, at in found})
        return found

    socket.getaddrinfo = getaddrinfo
    check_before(asyncio.BaseEventLoop, "getaddrinfo", _resolving)
    check_before(socket.socket, "send sendall sendmsg sendfile", _sending)
    check_before(ssl.SSLSocket, "send sendall write", _sending)
    if sys.platform == "win32":  # Its event loop sends from C.
        proactor = asyncio.windows_events.IocpProactor
        check_before(proactor, "connect", lambda _, sock, address: _connecting(sock, address))
        check_before(proactor, "send", lambda _, sock, *__: _sending(sock))


def _resolving(_: object, host: Any, port: Any, **__: Any) -> None:
    """Count looking up a host as connecting to it.

    With no network the name does not resolve, and the code would fail before it connects.
    """
    if host and port:
        act("network", os.fsdecode(host))


def _connecting(sock: Any, address: Any, *, unwinds: bool = True) -> None:
    if not address or _is_wakeup():
        return
    if isinstance(address, tuple):
        name = getattr(sock, "server_hostname", None) or _host_names.get(address[:2], address[0])
        act("network", str(name), str(address[0]), unwinds=unwinds)
    else:
        act("network", os.fsdecode(address), unwinds=unwinds)


def _sending(sock: Any, *_: Any, **__: Any) -> None:
    if SEAL.closed:
        try:
            peer = sock.getpeername()  # Empty for a `socketpair`.
        except (OSError, AttributeError):
            return
        # asyncio's transports close the connection at any exception.
        _connecting(sock, peer, unwinds=sock.gettimeout() != 0)


def _is_wakeup() -> bool:
    """Windows makes the `socketpair` by which asyncio wakes itself of two TCP sockets."""
    names = ("socketpair", "_fallback_socketpair", "_write_to_self")
    return os.name == "nt" and any(f.f_code.co_name in names for f in CallStack.here().libraries)


def _changing(path: Any, *_: Any) -> Any:
    name = _path_of(path) if isinstance(path, int) else os.fsdecode(path)
    if name and name not in _NO_FILES:
        act("file", os.path.abspath(name))


def _path_of(descriptor: int) -> str | None:
    """Return the file on disk behind a descriptor, unless it takes this process's own output."""
    with contextlib.suppress(OSError):  # Only Linux has these links.
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode) and status.st_nlink and not _is_output(descriptor):
            return os.readlink(f"/proc/self/fd/{descriptor}")
    return None


def _is_output(descriptor: int) -> bool:
    return any(_inode(descriptor) == _inode(stream) for stream in (1, 2))


def _opening(path: Any, mode: str | None, flags: int) -> None:
    if flags & _WRITING:
        _changing(path)


def _making_folder(path: Any, *_: Any) -> None:
    if not os.path.exists(path):
        _changing(path)


def _removing(path: Any, folder: int | None = None) -> None:
    if folder in (None, -1):
        if os.path.lexists(path):
            _changing(path)
    elif not CallStack.here().passes_through(("shutil.",)):  # `rmtree` was judged by its top.
        _changing(path)


def _note_who_starts_tasks() -> None:
    loops: Any = asyncio.BaseEventLoop
    create = loops.create_task

    @wraps(create)
    def create_task(*args: Any, **kwargs: Any) -> Any:
        task = create(*args, **kwargs)
        if SEAL.closed:
            note_starter(task)
        return task

    loops.create_task = create_task


def _note_temporary_paths() -> None:
    def noting(make: Callable[..., Any]) -> Any:
        @wraps(make)
        def made(*args: Any, **kwargs: Any) -> Any:
            result = make(*args, **kwargs)
            path = result[1] if isinstance(result, tuple) else result
            temporary_paths.add(os.path.realpath(os.fsdecode(path)))
            return result

        return made

    for name in ("mkdtemp", "mktemp", "_mkstemp_inner"):
        setattr(tempfile, name, noting(getattr(tempfile, name)))
    check_before(tempfile, "mkstemp", lambda *args, **named: _leaving_a_file(args[2:], named))
    check_before(tempfile, "NamedTemporaryFile", _naming_a_temporary_file)


def _naming_a_temporary_file(*args: Any, delete: bool = True, **named: Any) -> None:
    if not delete:
        _leaving_a_file(args[6:], named)


def _leaving_a_file(rest: tuple[Any, ...], named: dict[str, Any]) -> None:
    """A file that stays in a folder of the user's is not temporary, whatever gave it its name."""
    if SEAL.closed and (folder := rest[0] if rest else named.get("dir")):
        usual = {os.path.realpath(each) for each in (tempfile.gettempdir(), "/tmp")}
        if os.path.realpath(os.fsdecode(folder)) not in usual:
            _changing(folder)


def _guard_open_files() -> None:
    """Files are found, and not noted by a wrapped `open`, which would delay their closing."""
    kinds = {io.FileIO, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper, subprocess.Popen}
    found = [each for each in gc.get_objects() if type(each) in kinds and each not in _guarded]
    for each in found:
        with contextlib.suppress(OSError, ValueError, AttributeError):  # Closed, or not a file.
            if isinstance(each, subprocess.Popen):
                _open_files[_inode(each.stdin.fileno())] = "process", _program(each.args)  # type: ignore[union-attr]
            elif each.writable() and (name := _name_of(each)):
                SEAL.closed = False
                try:
                    each.flush()
                finally:
                    SEAL.closed = True
                if not (stat.S_ISCHR(os.fstat(each.fileno()).st_mode) or _is_output(each.fileno())):
                    _open_files[_inode(each.fileno())] = "file", (os.path.abspath(name),)
    for each in found:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            if each.writable() and (target := _open_files.get(_inode(each.fileno()))):
                _guarded.add(each)
                # What reaches the lowest layer unseen is in a buffer, and would be written later.
                unwinds = type(each) is not io.FileIO
                check_before(each, "write truncate", partial(_writing_to, target, unwinds))


def _name_of(file: Any) -> str | None:
    return _path_of(file.name) if isinstance(file.name, int) else os.fsdecode(file.name)


def _inode(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino


def _writing_to(target: tuple[Kind, tuple[str, ...]], unwinds: bool, *_: Any) -> None:
    act(target[0], *target[1], unwinds=unwinds)


def _writing_to_descriptor(descriptor: int, *_: Any) -> None:
    if not SEAL.closed:
        return
    if _open_files and (target := _open_files.get(_inode(descriptor))):
        _writing_to(target, False)
    else:
        _changing(descriptor)


def _program(command: Any) -> tuple[str, ...]:
    """Return a program's name and path. A shell goes by a lone command that it is to run."""
    given = command if isinstance(command, (list, tuple)) else os.fsdecode(command).split()
    words = [os.fsdecode(word) for word in given] or [""]
    is_shell = os.path.basename(words[0]) in _SHELLS and words[1:2] == ["-c"] and words[2:]
    if is_shell and re.fullmatch(r"[\w./-]+( [^;&|<>`$()\n]*)?", words[2]):
        words = words[2].split()
    return os.path.basename(words[0]), words[0]


def _starting(command: Any) -> None:
    act("process", *_program(command))


def _spawning(program: Any, *_: Any) -> None:
    if not CallStack.here().passes_through(("subprocess.",)):  # It was judged as a `Popen`.
        _starting([program])


def _signalling(process: int, number: int) -> None:
    if number and process != os.getpid() and not CallStack.here().passes_through(("subprocess.",)):
        act("process", "kill")


def _guard_process_start(module: Any) -> None:
    check_before(module.BaseProcess, "start", lambda _: _starting([sys.executable]))


def _guard_process_messages(module: Any) -> None:
    def sending(*_: Any) -> None:
        if SEAL.closed and not CallStack.here().is_housekeeping("file"):  # As a log's queue is.
            act("process", *_program([sys.executable]), unwinds=False)

    check_before(module.Connection, "send send_bytes", sending)
