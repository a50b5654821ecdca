"""Children that are forked from a process which has imported LangGraph, and so start at once.

A child is still a real process with a session of its own, which runs the worker's `__main__`. A
test of starting or importing runs its command with `run_process`, and gets the usual kind.
"""

import json
import os
import runpy
import socket
import subprocess
import sys
import threading
from pathlib import Path

from inspector.replay.process import family, pipes

# Each is imported ahead once this process has it: a test that runs an app here runs it there too.
_LIBRARIES = (
    *("langchain.agents", "deepagents", "langchain_openai", "langchain_anthropic"),
    *("langchain_google_genai", "langchain_aws", "langchain_ollama", "langgraph.checkpoint.sqlite"),
    *("openai.resources", "anthropic.resources", "langgraph.prebuilt"),
)
# Python or LangGraph reads these as it starts.
_EARLY_VARIABLES = ("PYTHON", "LC_", "LANGGRAPH_STRICT", "LANGGRAPH_DEFAULT", "LANGSMITH_TRACING")

# As text, since the worker would take the lines of a file here for the user's.
_SERVER = """
import gc, importlib, json, os, runpy, select, signal, socket, sys, warnings

def become(order, descriptors):
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    sys.argv = [order["program"]]
    gc.set_threshold(700)
    gc.enable()
    runpy.run_path(order["program"], run_name="__main__")
    sys.exit()

del sys.path[0]
gc.disable()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
listener = socket.socket(fileno=int(sys.argv[1]))
import langgraph.graph, langchain_core.language_models.chat_models, langchain_core.tools
while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
    connection = listener.accept()[0]
    descriptors = socket.recv_fds(connection, 1, 3)[1]
    order = json.loads(connection.makefile().readline())
    with warnings.catch_warnings(action="ignore"):
        for name in order["libraries"]:
            importlib.import_module(name)
    gc.freeze()
    if not os.fork():
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        begun, beginning = os.pipe()
        if not (pid := os.fork()):
            connection.close()
            os.setsid()
            os.close(begun), os.close(beginning)
            become(order, descriptors)
        for descriptor in (beginning, *descriptors):
            os.close(descriptor)
        os.read(begun, 1)
        try:
            connection.sendall(b"%d\\n" % pid)
            connection.sendall(b"%d\\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    connection.close()
    for descriptor in descriptors:
        os.close(descriptor)
"""


class ForkServer:
    """It is started with the first child, and ends when its standard input closes."""

    def __init__(self, address):
        self.address = str(address)
        self._environment = dict(os.environ)
        self._process = None
        self._lock = threading.Lock()

    def start(self):
        with self._lock, socket.socket(socket.AF_UNIX) as listener:
            if self._process is None:
                listener.bind(self.address)
                listener.listen(64)
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _SERVER, str(listener.fileno())],
                    stdin=subprocess.PIPE,
                    pass_fds=[listener.fileno()],
                    env=self._environment,
                    start_new_session=True,
                )
        return self.address

    def close(self):
        if self._process:
            self._process.communicate()


class _Forked:
    """As much of a `Popen` as the parent uses."""

    def __init__(self, address, program, cwd, env, stderr, **_):
        (given, giving), (said, saying) = os.pipe(), os.pipe()
        self.stdin, self.stdout = open(giving, "wb", 0), open(said, "rb", 0)  # noqa: SIM115
        libraries = [name for name in _LIBRARIES if name in sys.modules]
        order = {"program": program, "cwd": cwd, "env": env, "libraries": libraries}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            socket.send_fds(connection, [b"."], [given, saying, stderr])
            connection.sendall(json.dumps(order).encode() + b"\n")
            self._news = connection.makefile()
        os.close(given)
        os.close(saying)
        self.pid, self.returncode = int(self._news.readline()), None
        self._ended = threading.Event()
        threading.Thread(target=self._await_end, daemon=True).start()

    def _await_end(self):
        with self._news:
            self.returncode = int(self._news.readline())
        self._ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired("a child", timeout)
        return self.returncode


def _early(environment):
    return {name: text for name, text in environment.items() if name.startswith(_EARLY_VARIABLES)}


def module_command(module):
    """Return the words of `python -m MODULE`, with forked children if this test has them."""
    if address := getattr(pipes.Family, "address", None):
        return [sys.executable, "-P", __file__, address(), module]
    return [sys.executable, "-m", module]


def inspector_command():
    return module_command("inspector")


def prelude(address):
    """Return a line of Python after which its process forks its children."""
    families = f"runpy.run_path({__file__!r})['forked_families'](lambda: {address!r})"
    return f"import runpy, {pipes.__name__} as pipes; pipes.Family = {families}\n"


def run_pytest(*files, folder=None):
    """Run written tests in a process of their own, with no key, as on another machine."""
    environment = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    options = "-q", "-rf", "--disable-plugin-autoload", "-p", "no:cacheprovider"
    return subprocess.run(
        [*module_command("pytest"), *options, *files],
        cwd=folder or Path(files[0]).parent,
        env=environment,
        capture_output=True,
        text=True,
    ).stdout


def forked_families(address):
    """Return a stand-in for `Family`. `address()` gives the server's."""
    usual = _early(os.environ)

    class ForkedFamily(family.Family):
        def _start(self, command, **options):
            ours = Path(command[0]).parent == Path(sys.executable).parent
            if ours and len(command) == 2 and _early(options["env"]) == usual:
                return _Forked(address(), command[1], **options)
            return super()._start(command, **options)

    ForkedFamily.address = staticmethod(address)
    return ForkedFamily


if __name__ == "__main__":  # A module's command, with forked children.
    server, module = sys.argv.pop(1), sys.argv.pop(1)
    pipes.Family = forked_families(lambda: server)
    runpy.run_module(module, run_name="__main__")
