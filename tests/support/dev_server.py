"""The real `langgraph dev` on loopback.

To record the JavaScript server's folder again, install @langchain/langgraph-cli,
@langchain/langgraph and @langchain/core in a copy of that project, and run:

    python -m tests.support.dev_server COPY
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

PROJECTS = Path(__file__).parents[1] / "sources/dev_projects"

# Without these the CLI reports its use and the server looks for a newer release.
_QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

QUESTION = {"messages": [{"role": "user", "content": "Kettles?"}]}
STATUSES = {"idle": "done", "error": "error", "interrupted": "interrupted"}


def comparable(values):
    """The server's JSON has lost the classes, and has the reducers' defaults."""
    simple = {k: v for k, v in values.items() if v != [] and k not in ("quote", "messages")}
    return simple, [(m["type"], m["content"]) for m in values.get("messages", ())]


def langgraph_cli():
    """Skips the test if it is not installed."""
    named = os.environ.get("INSPECTOR_LANGGRAPH_CLI")
    if found := named or shutil.which("langgraph", path=os.path.dirname(sys.executable)):
        return found
    reason = "langgraph-cli[inmem] is not installed, nor named by INSPECTOR_LANGGRAPH_CLI"
    if os.environ.get("INSPECTOR_REQUIRE_DEV_SERVER") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


class DevServer:
    """Leaving it is a ctrl+C, after which the folder is complete."""

    def __init__(self, program, project, *options, under=()):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self._log = f"http://127.0.0.1:{port}", project / "server.log"
        # No key of the caller's gets through: with one, the server reports usage.
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                [
                    *under,
                    program,
                    "dev",
                    "--no-browser",
                    "--host=127.0.0.1",
                    f"--port={port}",
                    *options,
                ],
                cwd=project,
                env=kept | _QUIET,
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        deadline = time.monotonic() + 180
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.call("/ok")
            except OSError:
                time.sleep(0.2)
            else:
                return self
        self.__exit__()
        raise RuntimeError(self._log.read_text()[-3000:])

    def __exit__(self, *_):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGINT)
            try:
                self._process.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()

    def call(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        with _direct.open(request, timeout=120) as response:
            return json.loads(response.read() or b"null")

    def run(self, graph, input, **options):
        """A new thread with one run that has ended."""
        thread = self.call("/threads", {})["thread_id"]
        run = self.call(
            f"/threads/{thread}/runs", {"assistant_id": graph, "input": input, **options}
        )
        deadline = time.monotonic() + 120
        while run["status"] in ("pending", "running"):
            assert time.monotonic() < deadline, f"the run of {graph} did not end"
            time.sleep(0.1)
            run = self.call(f"/threads/{thread}/runs/{run['run_id']}")
        return thread

    def history(self, thread, ns=""):
        """The server's states, those of subgraphs too."""
        body = {"limit": 1000, **({"checkpoint": {"checkpoint_ns": ns}} if ns else {})}
        states = self.call(f"/threads/{thread}/history", body)
        inner = {
            task["checkpoint"]["checkpoint_ns"]
            for state in states
            for task in state["tasks"]
            if task.get("checkpoint")
        }
        return states + [state for ns in sorted(inner) for state in self.history(thread, ns)]

    def answers(self, threads):
        """What the server says of each thread, by the test's name for it."""
        return {
            name: {
                "id": id,
                "status": self.call(f"/threads/{id}")["status"],
                "states": self.history(id),
            }
            for name, id in threads.items()
        }


def _record_javascript(project):
    shutil.rmtree(project / ".langgraph_api", ignore_errors=True)
    with DevServer(project / "node_modules/.bin/langgraphjs", project) as server:
        threads = {
            "chat": server.run("chat", QUESTION, context={"city": "Oslo"}),
            "failed": server.run("order", {"item": "unicorn"}),
            "order": server.run("order", {"item": "kettle"}),
        }
        answers = server.answers(threads)
        time.sleep(5)  # It saves three seconds after the last request.
    (PROJECTS / "javascript/answers.json").write_text(json.dumps(answers))
    saved = PROJECTS / "javascript/.langgraph_api"
    shutil.copytree(project / ".langgraph_api", saved, dirs_exist_ok=True)


if __name__ == "__main__":
    _record_javascript(Path(sys.argv[1]).absolute())
