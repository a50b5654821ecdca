"""A real PostgreSQL server on loopback, started from the installed binaries."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

# The superuser needs no password and every other role does, so both ways can be tested.
_ACCESS_RULES = """\
host all postgres 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
"""


def postgres_binaries():
    """The folder of the newest installed server, or None."""
    # Wine sees Linux's server, and cannot run it.
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb") if os.name == "posix" else ()
    debian = sorted(found, key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


class PostgresServer:
    """Keeps its data in `folder`, which may hold an earlier server's."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._binaries = postgres_binaries()
        self._names = (f"test_{number}" for number in itertools.count())
        self._owner = {}
        if os.name == "posix" and os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            import pwd

            nobody = pwd.getpwnam("nobody")
            self._owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if not (self.folder / "data").exists():
            self._run("initdb", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync")
            (self.folder / "data/pg_hba.conf").write_text(_ACCESS_RULES)

    def _run(self, program, *arguments):
        command = [self._binaries / program, "--pgdata=data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self._owner
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=server.log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def url(self, database="postgres", credentials="postgres"):
        return f"postgresql://{credentials}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = next(self._names)
        run_sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)


def run_sql(url, sql, parameters=None):
    """The rows of the last statement, if it has any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(scope="session")
def postgres_server():
    if postgres_binaries() is None:
        reason = "no PostgreSQL server is installed (Debian: apt-get install postgresql)"
        if os.environ.get("INSPECTOR_REQUIRE_POSTGRES") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="inspector-postgres-") as folder:
        server = PostgresServer(folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database, for the superuser."""
    return postgres_server.new_database()
