"""The real nvim-dap in a headless Neovim, set up as the manual says. See `make test-neovim`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs/editors.md"


@pytest.mark.skipif("INSPECTOR_NVIM" not in os.environ, reason="run by `make test-neovim`")
def test_from_the_failure_to_a_fork_that_succeeds(demo_db, tmp_path):
    setup = re.search(r"```lua\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)[1]
    tour = Path(__file__).with_name("neovim_tour.lua").read_text(encoding="utf-8")
    plugin = "vim.opt.rtp:append(vim.env.INSPECTOR_NVIM_DAP)\nvim.cmd.runtime('plugin/dap.lua')\n"
    (script := tmp_path / "tour.lua").write_text(plugin + setup + tour, encoding="utf-8")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    done = subprocess.run(
        [os.environ["INSPECTOR_NVIM"], "--clean", "--headless", "-l", script, demo_db],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert (done.returncode, "refunded 96.00" in done.stdout) == (0, True), done.stderr
