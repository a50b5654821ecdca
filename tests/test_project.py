"""The product works once it is installed, and its code keeps its shape."""

import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_version_and_completion(demo_template, inspector_process):
    assert re.fullmatch(r"inspector, version [\d.]+\n", inspector_process("--version").stdout)
    words = f"inspector show {demo_template} ref"
    asking = {"_INSPECTOR_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "3"}
    assert inspector_process(env=asking).stdout == "plain,refund-4812\n"


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("inspector", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_a_class_name_has_one_meaning_outside_the_api():
    files = (file for file in ROOT.glob("inspector/**/*.py") if file.name != "api.py")
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    names = Counter(re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/inspector/tui/screen.tcss").exists()
    assert (tmp_path / "site/inspector/page/assets/page.js").exists()

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *words]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(tmp_path) in python("-c", "import inspector; print(inspector.__file__)")
    python("-m", "inspector", "demo", "--no-open")
    mended = ["resume", "demo.db", "refund-4812", "--at", "3", "--set", "order.discount=0.2"]
    assert "refunded 96.00" in python("-m", "inspector", *mended, "--json")
