import pytest

from inspector.replay.process import launcher
from inspector.replay.process.pool import Pool


class _SharedPool(Pool):
    def close(self):
        for child in list(self._busy):
            child.stop()


@pytest.fixture(scope="session")
def _demo_pool():
    yield (pool := _SharedPool())
    Pool.close(pool)


@pytest.fixture(autouse=True)
def _warm_children(request, _demo_pool, monkeypatch):
    """The demo's code never changes, so its screens share the children that have loaded it."""
    if "demo_template" in request.fixturenames:
        monkeypatch.setattr(launcher, "Pool", lambda: _demo_pool)
