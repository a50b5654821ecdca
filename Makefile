PYTHON ?= python3
BIN := .venv/bin
OLD := .venvs/langgraph-1.0
DEV_SERVER := .venvs/dev-server
LOWEST := .venvs/lowest
WINDOWS := .venvs/windows
UV := .venvs/uv/bin/uv
# Under Wine, all of tests/replay would take hours: a child process needs some ten seconds to start.
WINDOWS_TESTS ?= tests/reading $(patsubst %,tests/replay/test_%.py,forking export holding \
	answering stepping children stopping)
PYTHONS ?= 3.10 3.11 3.12 3.13 3.14
CODE_SERVER := .venvs/code-server
CHROMIUM ?= $(shell command -v chromium)
NEOVIM := .venvs/neovim
NODE_TOOLS := $(abspath vscode/node_modules/.bin)
VSIX := dist/langgraph-inspector.vsix

.PHONY: demo test test-lowest test-node test-pythons test-windows test-vscode test-neovim \
	lint lint-node lint-vscode vsix docs

demo: .venv/installed
	$(BIN)/inspector demo

# Hundreds of child processes start, and none should have to compile what it imports.
# Other packages' pytest plugins are slow to load.
test: .venv/installed-dev $(OLD)/installed $(DEV_SERVER)/installed
	$(BIN)/python -m compileall -q inspector sample_graphs
	INSPECTOR_LANGGRAPH_CLI=$(abspath $(DEV_SERVER))/bin/langgraph \
		$(BIN)/pytest --disable-plugin-autoload -p asyncio -p xdist -n auto --dist worksteal

# The demo and the screen, on the oldest release of each dependency that pyproject.toml allows.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest tests/test_first_use.py tests/screen/test_browsing.py

# The Node worker and recorder, on the oldest and the newest LangGraph.js.
test-node: .venv/installed-dev $(patsubst %,tests/javascript/releases/%/node_modules/installed,oldest newest)
	INSPECTOR_TEST_NODE=1 $(BIN)/pytest tests/javascript

# Stepping through a node, with the graph under each Python.
test-pythons: .venv/installed-dev $(PYTHONS:%=.venvs/python-%/installed)
	for version in $(PYTHONS); do \
		INSPECTOR_TEST_PYTHON=$(abspath .venvs)/python-$$version/bin/python \
			$(BIN)/pytest tests/tracer || exit 1; \
	done

test-windows: $(WINDOWS)/installed
	.ci/wine -u -m pytest --disable-plugin-autoload -p asyncio $(WINDOWS_TESTS)

# The README's tour in a real VS Code. Its screenshots go to build/tour.
test-vscode: vsix .venv/installed $(CODE_SERVER)/bin/code-server
	@test -n "$(CHROMIUM)" || { echo "chromium is missing: install it, or set CHROMIUM"; exit 1; }
	PATH="$(abspath $(BIN)):$(abspath $(CODE_SERVER))/bin:$$PATH" CHROMIUM="$(CHROMIUM)" \
		node vscode/tour/tour.js $(VSIX) build/tour

# The same job in a headless Neovim. NVIM_DAP names a checkout of nvim-dap.
test-neovim: .venv/installed-dev $(NEOVIM)/bin/nvim
	@test -n "$(NVIM_DAP)" || { echo "Set NVIM_DAP to a checkout of nvim-dap"; exit 1; }
	INSPECTOR_NVIM=$(abspath $(NEOVIM))/bin/nvim INSPECTOR_NVIM_DAP="$(abspath $(NVIM_DAP))" \
		$(BIN)/pytest tests/dap/test_neovim.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 inspector/worker inspector/protocol
	$(BIN)/lint-imports

lint-node: vscode/node_modules/installed
	cd inspector/worker_node && $(NODE_TOOLS)/biome ci --error-on-warnings && $(NODE_TOOLS)/tsc
	$(NODE_TOOLS)/biome lint --error-on-warnings inspector/page/assets/page.js

lint-vscode: vscode/node_modules/installed
	cd vscode && npm run --silent lint

vsix: vscode/node_modules/installed
	mkdir -p $(dir $(VSIX))
	cd vscode && npx --yes @vscode/vsce@3.9.2 package --allow-missing-repository --skip-license \
		--out ../$(VSIX)

docs: .venv/installed-dev
	$(BIN)/python -m docs.make_keys
	$(BIN)/python -m docs.make_screenshot
	$(BIN)/python -m docs.make_example

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@ .venv/installed

# Forks are also tested under LangGraph 1.0, in an interpreter that lacks the inspector.
$(OLD)/installed:
	$(PYTHON) -m venv $(OLD)
	$(OLD)/bin/python -m pip install --quiet \
		langgraph==1.0.10 langgraph-checkpoint==4.0.1 langgraph-checkpoint-sqlite==3.0.3
	touch $@

# The real `langgraph dev`, whose pins differ from ours.
$(DEV_SERVER)/installed:
	$(PYTHON) -m venv $(DEV_SERVER)
	$(DEV_SERVER)/bin/python -m pip install --quiet 'langgraph-cli[inmem]==0.4.40'
	touch $@

.venvs/python-%/installed:
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge python=$* pip
	$(@D)/bin/python -m pip install --quiet langchain langchain-openai
	touch $@

%/node_modules/installed: %/package-lock.json
	cd $* && npm ci --silent
	touch $@

$(CODE_SERVER)/bin/code-server:
	micromamba create --quiet --yes --prefix $(abspath $(CODE_SERVER)) --channel conda-forge \
		code-server=4.114.0

$(NEOVIM)/bin/nvim:
	micromamba create --quiet --yes --prefix $(abspath $(NEOVIM)) --channel conda-forge nvim

$(UV):
	$(PYTHON) -m venv .venvs/uv
	.venvs/uv/bin/python -m pip install --quiet uv

$(LOWEST)/installed: pyproject.toml | $(UV)
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct -e '.[encrypted,postgres]'
	$(UV) pip install --quiet --python $(LOWEST) pytest pytest-asyncio
	touch $@

$(WINDOWS)/python.exe:
	@for tool in wine x86_64-w64-mingw32-ld micromamba; do command -v $$tool >/dev/null \
		|| { echo "$$tool is missing: see docs/architecture.md"; exit 1; }; done
	micromamba create --quiet --yes --prefix $(abspath $(WINDOWS)) --platform win-64 \
		--channel conda-forge python=3.12
	rm $(WINDOWS)/DLLs/_wmi.pyd  # Wine 8 crashes in it, and Python does without.

# Wine 8 lacks a function that wheels built with Rust import.
$(WINDOWS)/bcryptprimitives.dll: | $(WINDOWS)/python.exe
	printf 'LIBRARY $(@F)\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > $@.def
	x86_64-w64-mingw32-ld --shared -e 0 -o $@ $@.def

$(WINDOWS)/installed: pyproject.toml | $(WINDOWS)/bcryptprimitives.dll $(UV)
	$(UV) pip install --quiet --python $(PYTHON) --python-platform x86_64-pc-windows-msvc \
		--python-version 3.12 --target $(WINDOWS)/Lib/site-packages '.[dev]'
	touch $@
