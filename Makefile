# Each target does its own set-up in a local virtual environment. It needs only Python, a C++ compiler and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

# The package and the C++ tests share this build folder, so the core compiles once.
BUILD := build/core
# Folders are listed too, so that removing a file also rebuilds.
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake cpp python -name __pycache__ -prune -o -print)

.PHONY: demo test lint bench release-check peers clean

demo: $(VENV)/.installed
	$(BIN)/lightkern demo

test: $(VENV)/.installed $(VENV)/.test
	$(BIN)/cmake -S . -B $(BUILD) -DLIGHTKERN_TESTS=ON
	$(BIN)/cmake --build $(BUILD)
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure --parallel 2
	$(BIN)/python -m pytest

lint: $(VENV)/.installed $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	find cpp tests examples -name '*.[ch]pp' | xargs $(BIN)/clang-format --dry-run --Werror
	$(BIN)/cmake -S . -B build/tidy -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -DLIGHTKERN_PYTHON=ON -DLIGHTKERN_TESTS=ON -DLIGHTKERN_BEST_ISA_ONLY=ON -DPython_EXECUTABLE=$(BIN)/python
	sed -n 's/^ *"file": "\(.*\)".*/\1/p' build/tidy/compile_commands.json | \
	  xargs -n 1 -P $$(getconf _NPROCESSORS_ONLN) $(BIN)/clang-tidy --quiet -p build/tidy

bench: peers
	@status=0; for script in benchmarks/speed_*.py; do \
	  echo "== $$script"; $(BIN)/python $$script || status=1; done; \
	  $(BIN)/python benchmarks/chart.py && exit $$status

# What is too slow for CI. STEPS names only some steps; tools/release_check.py says what else it needs.
release-check: $(VENV)/.build $(VENV)/.release
	$(BIN)/python tools/release_check.py $(STEPS)

# The libraries that tests and benchmarks compare with. `make test` skips the tests whose peer is absent.
peers: $(VENV)/.installed $(VENV)/.test $(VENV)/.peers
	$(PIP) install --no-deps pyctcdecode pygtrie  # it pins NumPy below 2, but runs on 2

clean:
	rm -rf build $(VENV)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=25.1'
	touch $@

$(VENV)/.build $(VENV)/.test $(VENV)/.lint $(VENV)/.release $(VENV)/.peers: $(VENV)/.%: pyproject.toml $(VENV)/.created
	$(PIP) install --group $*
	touch $@

$(VENV)/.installed: $(SOURCES) $(VENV)/.build
	@echo "Building lightkern. The first build takes a few minutes."
	$(PIP) install --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.LIGHTKERN_TESTS=OFF '.[plot,tables]'
	touch $@
