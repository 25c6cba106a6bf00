PYTHON ?= python3
CONDA ?= $(firstword $(shell command -v micromamba mamba conda))
APT := $(if $(filter 0,$(shell id -u)),,sudo) apt-get -qq
BIN := .venv/bin
PIP := $(BIN)/python -m pip
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Or every process of the tests would compile TensorFlow's modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test lint install servers lock lowest platforms

train: .venv/base
	$(BIN)/coach -p FourRooms_HAC -asc

# The servers are fetched while the Python packages are installed and the code is checked.
test:
	$(MAKE) --jobs 2 lint servers
	$(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build

install: .venv/all

# --no-compile, since few of the packages' modules are ever imported.
.venv/base: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet "pip>=25.1"
	$(PIP) install --quiet --no-compile -c constraints.txt -e .
	touch $@

.venv/all: .venv/base
	$(PIP) install --quiet --no-compile -c constraints.txt -e ".[all,dm-control,ogbench]" --group dev
	touch $@

# The tests start a real Redis and a real S3 server (SeaweedFS), press keys in a real window,
# open a report in a real browser, and render MuJoCo without a display.
servers:
	@if ! command -v redis-server >/dev/null || ! command -v weed >/dev/null; then \
	  test -n "$(CONDA)" || { echo "Put redis-server and weed, or micromamba, on the PATH."; exit 1; }; \
	  $(CONDA) create --quiet --yes -p $(CURDIR)/.tools -c conda-forge redis-server "seaweedfs>=4.18"; \
	fi
	@if ! command -v Xvfb >/dev/null || ! command -v xdotool >/dev/null; then \
	  $(APT) update && $(APT) install xvfb xdotool || { echo "Install Xvfb and xdotool."; exit 1; }; \
	fi
	@if ! command -v chromium >/dev/null || ! command -v chromedriver >/dev/null; then \
	  $(APT) update && $(APT) install --no-install-recommends chromium chromium-driver \
	    || { echo "Install chromium and chromedriver."; exit 1; }; \
	fi
	@if test -x /sbin/ldconfig && ! /sbin/ldconfig -p | grep -q libEGL_mesa; then \
	  $(APT) update && $(APT) install --no-install-recommends libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libopengl0 \
	    || { echo "Install Mesa's EGL."; exit 1; }; \
	fi

lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet "pip>=25.1"
	build/lock/bin/pip install --quiet ".[all,dm-control,ogbench]" --group dev
	sed -i.old '2,$$d' constraints.txt && rm constraints.txt.old
	build/lock/bin/pip freeze --all --exclude pip --exclude rl_coach_lite >> constraints.txt

UV := build/uv/bin/uv

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

# The lowest version that each dependency allows passes a smoke test. That takes a few minutes.
LOWEST ?= build/lowest
lowest: $(UV) servers
	$(UV) venv --quiet --clear --python $(PYTHON) $(LOWEST)
	$(UV) pip install --python $(LOWEST) --resolution lowest-direct --editable ".[all]"
	$(UV) pip install --quiet --python $(LOWEST) pytest hypothesis
	$(LOWEST)/bin/pytest tests/smoke.py

# "all" resolves with wheels alone, but for gym, which is pure Python and has none.
# 3.14 is the newest Python that TensorFlow supports.
platforms: $(UV)
	@for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin; do \
	  for python in 3.11 3.12 3.13 3.14; do \
	    echo "rl_coach_lite[all] @ ." | $(UV) pip compile --quiet - --only-binary :all: \
	      --no-binary gym --no-binary rl-coach-lite \
	      --python-platform $$platform --python-version $$python >/dev/null || exit 1; \
	    echo "Resolves: $$platform, Python $$python"; \
	  done; \
	done
