from itertools import count

import pytest

from tests.problems.diagnosing import problems_in, run


@pytest.fixture
def problems(tmp_path):
    """The problems of a graph's run, in a new file each time."""
    paths = (tmp_path / f"{number}.db" for number in count())
    return lambda *graph, **options: problems_in(run(next(paths), *graph, **options))
