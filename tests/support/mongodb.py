"""A real `mongod` on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pymongo
import pytest


def mongod():
    """Skips the test if it is not installed."""
    if found := shutil.which(os.environ.get("INSPECTOR_MONGOD") or "mongod"):
        return found
    reason = "mongod is not installed, nor named by INSPECTOR_MONGOD (conda-forge: mongodb)"
    if os.environ.get("INSPECTOR_REQUIRE_MONGODB"):
        pytest.fail(reason)
    pytest.skip(reason)


@contextmanager
def mongo_server(program, folder):
    """Its URL, and a client. It keeps its data in `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program, f"--dbpath={folder}", "--bind_ip=127.0.0.1", f"--port={port}"]
    command += ["--nounixsocket", "--wiredTigerCacheSizeGB=0.5", f"--logpath={folder}/server.log"]
    url = f"mongodb://127.0.0.1:{port}"
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            with pymongo.MongoClient(url, serverSelectionTimeoutMS=120_000) as client:
                client.admin.command("ping")
                yield url, client
        finally:
            process.terminate()
