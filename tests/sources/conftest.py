import shutil
import time

import pytest

from tests.support.dev_server import PROJECTS, QUESTION, DevServer, langgraph_cli


@pytest.fixture(scope="session")
def dev_server(tmp_path_factory):
    """One running server for all tests, which may add threads and must change none of these.

    `threads` has their ids by name, `said` its answers, and `saved` a copy of its project.
    """
    top = tmp_path_factory.mktemp("dev")
    folder = shutil.copytree(PROJECTS / "python", top / "served")
    with DevServer(langgraph_cli(), folder, "--no-reload") as server:
        server.threads = threads = {
            "chat": server.run("chat", QUESTION, context={"city": "Oslo"}),
            "failed": server.run("batch", {"numbers": [3, 0]}),
            "order": server.run("order", {"item": "kettle"}),
            "endless": server.run("endless", {"item": "kettle"}, config={"recursion_limit": 3}),
        }
        threads["copy"] = server.call(f"/threads/{threads['chat']}/copy", {})["thread_id"]
        # It saves every ten seconds, until someone asks for a history.
        _wait_for_a_save(folder / ".langgraph_api")
        server.saved = shutil.copytree(folder, top / "shop", ignore=shutil.ignore_patterns("*.tmp"))
        server.said = server.answers(threads)
        yield server


def _wait_for_a_save(folder):
    began = time.time()
    names = [
        *(f".langgraph_checkpoint.{n}.pckl" for n in "123"),
        ".langgraph_ops.pckl",
        "store.pckl",
    ]
    while not all((f := folder / name).exists() and f.stat().st_mtime > began for name in names):
        assert time.time() < began + 120, "the server has not saved"
        time.sleep(0.2)
