import pytest

pytest_plugins = [
    "tests.support.commands",
    "tests.support.postgres",
    "tests.support.corpus",
    "tests.support.samples",
]


@pytest.fixture(autouse=True)
def _apart_from_the_user(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own state, data or key."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))
    monkeypatch.delenv("INSPECTOR_DEBUG_LOG", raising=False)
    monkeypatch.delenv("INSPECTOR_ALLOW", raising=False)
    for secret in ("LANGGRAPH_AES_KEY", "INSPECTOR_API_KEY", "INSPECTOR_HEADERS"):
        monkeypatch.delenv(secret, raising=False)
