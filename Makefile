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
C_PROGRAMS := $(wildcard benchmarks/*.c examples/c/*.c tests/device/*.c)
# Test files run in several processes. Each gets one BLAS thread, as idle ones would spin on the others' cores.
SIDE_BY_SIDE := --numprocesses=logical --maxprocesses=4 --dist=loadfile

.PHONY: demo test runtime web test-devices test-arm lint lint-devices bench release-check peers clean

demo: $(VENV)/.runnable
	$(BIN)/lightkern demo

test: $(VENV)/.installed $(VENV)/.test
	$(BIN)/cmake -S . -B $(BUILD) -DLIGHTKERN_TESTS=ON
	$(BIN)/cmake --build $(BUILD)
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure --parallel 2
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest $(SIDE_BY_SIDE)

# The C library, in build/runtime. TARGET names a GNU cross compiler, such as aarch64-linux-gnu, whose library
# goes to build/runtime-TARGET. A 32-bit ARM is taken to have NEON; ARM_FLAGS= says that it has not.
TARGET :=
ARM_FLAGS := -mfpu=neon
SUFFIX := $(if $(TARGET),-$(TARGET))
CROSS := $(if $(TARGET),-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=$(TARGET)-g++) \
  $(if $(filter arm%,$(TARGET)),-DCMAKE_CXX_FLAGS='$(ARM_FLAGS)')
KERNEL_TESTS := OFF
C_LIBRARY = -S . -G Ninja -DCMAKE_BUILD_TYPE=Release -DLIGHTKERN_C_LIBRARY=ON -DLIGHTKERN_TESTS=$(KERNEL_TESTS) \
  -DPython_EXECUTABLE=$(BIN)/python

runtime: $(VENV)/.build
	$(BIN)/cmake $(C_LIBRARY) -B build/c-library$(SUFFIX) $(CROSS)
	$(BIN)/cmake --build build/c-library$(SUFFIX)
	$(BIN)/cmake --install build/c-library$(SUFFIX) --prefix build/runtime$(SUFFIX)

# The JavaScript module and its page, in build/web. The page starts with the model that MODEL names, or with
# a small one that is trained here. Emscripten is the one on the path, or else comes from conda-forge.
MODEL := build/web-model.lk
EMCMAKE := $(or $(shell command -v emcmake),build/emscripten/bin/emcmake)

web: $(EMCMAKE) $(VENV)/.build $(MODEL)
	$(EMCMAKE) $(BIN)/cmake $(C_LIBRARY) -B build/webassembly
	$(BIN)/cmake --build build/webassembly
	$(BIN)/cmake --install build/webassembly --prefix build/web
	install -m 644 $(MODEL) build/web/model.lk
	@echo "Serve it with: $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/web"

build/emscripten/bin/emcmake:
	@command -v micromamba >/dev/null || { echo "make web needs emscripten, or micromamba to fetch it"; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath build/emscripten) --override-channels -c conda-forge emscripten=4.0.9

build/web-model.lk: tools/web_model.py | $(VENV)/.installed
	mkdir -p build
	$(BIN)/python $< $@

# It also needs Node, and Debian's chromium and chromium-driver.
test-devices: $(VENV)/.installed $(VENV)/.test $(VENV)/.devices
	$(MAKE) runtime
	$(MAKE) web KERNEL_TESTS=ON
	$(BIN)/python -m pytest tests/device -m 'not emulated'

# It needs Debian's qemu-user, g++-aarch64-linux-gnu and g++-arm-linux-gnueabihf.
test-arm: $(VENV)/.installed $(VENV)/.test
	$(MAKE) runtime TARGET=aarch64-linux-gnu KERNEL_TESTS=ON
	$(MAKE) runtime TARGET=arm-linux-gnueabihf KERNEL_TESTS=ON
	$(BIN)/python -m pytest tests/device/test_c_library.py -m emulated

lint-devices: $(VENV)/.build $(VENV)/.lint $(VENV)/.devices
	cd web && $(BIN)/deno fmt --check && $(BIN)/deno lint && $(BIN)/deno check *.js *.ts
	$(BIN)/clang-format --dry-run --Werror cpp/capi/*.h $(C_PROGRAMS)
	$(BIN)/clang-tidy --quiet --checks=-bugprone-signed-bitwise $(C_PROGRAMS) -- -std=c99 -Icpp/capi
	$(BIN)/cmake $(C_LIBRARY) -B build/tidy-c-library -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	$(BIN)/clang-tidy --quiet -p build/tidy-c-library $$(find build/tidy-c-library -name 'unity_capi*.cxx')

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
	$(PIP) install --no-deps --ignore-requires-python frouros  # it pins old releases, but runs on new ones
	$(PIP) install kenlm || echo "kenlm has no wheels and did not build, so its tests will be skipped"

clean:
	rm -rf build $(VENV)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=25.1'
	touch $@

$(VENV)/.build $(VENV)/.test $(VENV)/.lint $(VENV)/.release $(VENV)/.peers $(VENV)/.devices: $(VENV)/.%: pyproject.toml $(VENV)/.created
	$(PIP) install --group $*
	touch $@

INSTALL = @echo "Building lightkern. The first build takes a few minutes."; \
  $(PIP) install --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.LIGHTKERN_TESTS=OFF '.[plot,tables]'

$(VENV)/.installed: $(SOURCES) $(VENV)/.build
	$(INSTALL) -Ccmake.define.LIGHTKERN_BEST_ISA_ONLY=OFF
	touch $@ $(VENV)/.runnable

# A CPU with AVX2 never loads the other module, which is half of the build. Only the tests need that one too.
HAS_AVX2 = $(shell grep -sw avx2 /proc/cpuinfo | grep -qw fma && echo ON || echo OFF)

$(VENV)/.runnable: $(SOURCES) $(VENV)/.build
	rm -f $(VENV)/.installed
	$(INSTALL) -Ccmake.define.LIGHTKERN_BEST_ISA_ONLY=$(HAS_AVX2)
	touch $@
