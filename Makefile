# make demo [TEXT=FILE]              builds a language model from a text file
# make test                          runs every test
# make lint                          runs the formatters' checks and the linters
# make bench [DEVICE=gpu] [ARGS=..]  races Wootz against its peers, and writes docs/benchmarks/
# make bench-cpp [ARGS=..]           times the kernel families through C++
# make docs                          writes docs/api.md from the docstrings
# make install [PREFIX=FOLDER]       installs the C++ library
#
# Each installs the Debian packages that it lacks, and its Python packages into .venv.

BUILD ?= build-make
VENV ?= .venv
PREFIX ?= /usr/local
DEVICE ?= cpu
ORACLE ?= $(BUILD)/oracle.json
BASE_PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

BUILD_PACKAGES = g++ cmake ninja-build ccache pkg-config python3-dev python3-venv \
  libhwy-dev libfmt-dev libabsl-dev nlohmann-json3-dev libxxhash-dev libzip-dev zlib1g-dev \
  liblapack-dev libblas-dev liblapacke-dev
TEST_PACKAGES = libgtest-dev libbenchmark-dev
LINT_PACKAGES = clang-format clang-tidy

SOURCE_FOLDERS = include src python tests bench examples
TOOLS = $(abspath $(VENV))/bin
OUT = $(abspath $(BUILD))
PYTHON = PYTHONPATH="$(OUT)/python" "$(TOOLS)/python"
PIP = "$(TOOLS)/python" -m pip --quiet --disable-pip-version-check
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

# Every build here names the same compiler and shares ccache, so the wheel reuses the main build's
# objects. Python sets a locale for its children where there is none, which must not count.
ifeq ($(origin CXX),default)
export CXX = c++
endif
export CMAKE_GENERATOR = Ninja
export CMAKE_CXX_COMPILER_LAUNCHER = ccache
export CCACHE_SLOPPINESS = locale
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.NOTPARALLEL:
.PHONY: demo test test-cpp test-python test-install test-wheel lint bench bench-cpp docs install \
  library everything build-packages clean

demo: library
	@$(PYTHON) examples/language_model.py $(if $(TEXT),"$(TEXT)") $(ARGS)

test: test-cpp test-python test-install test-wheel

test-cpp: everything
	ctest --test-dir "$(BUILD)" --output-on-failure --parallel $(CMAKE_BUILD_PARALLEL_LEVEL)

# The whole suite on the best instruction set, then its CPU tests on each of the others.
INSTRUCTION_SETS = import wootz.core as mx; cpu = mx.device_info(mx.cpu); \
  print(*[name for name in cpu["instruction_sets"].split() if name != cpu["instruction_set"]])
test-python: export WOOTZ_ORACLE = $(abspath $(ORACLE))
test-python: everything $(VENV)/group-test $(ORACLE)
	$(PYTHON) -m pytest -q -n auto -m "not huge"
	$(PYTHON) -m pytest -q -m huge
	names=$$($(PYTHON) -c '$(INSTRUCTION_SETS)') && for name in $$names; do \
	  echo "Instruction set: $$name"; \
	  WOOTZ_ISA=$$name $(PYTHON) -m pytest -q -n auto -m "not huge" -k cpu || exit; \
	done

# MLX runs in an environment of its own.
$(ORACLE): tests/python/oracle.py tests/python/calls.py | $(VENV)-mlx/ready
	"$(VENV)-mlx/bin/python" $< $@

$(VENV)-mlx/ready: $(VENV)/ready
	"$(BASE_PYTHON)" -m venv --without-pip "$(@D)"
	$(PIP) --python "$(@D)/bin/python" install --group oracle
	touch $@

# These two work in a scratch folder outside the checkout.
IN_SCRATCH = set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
  cp -r examples LICENSE "$$scratch"; cd "$$scratch"; unset PYTHONPATH LD_LIBRARY_PATH

test-install: everything
	$(IN_SCRATCH); \
	cmake --install "$(OUT)" --prefix prefix >/dev/null; \
	cmake -S examples -B out -DCMAKE_PREFIX_PATH="$$PWD/prefix"; \
	cmake --build out; \
	out/language_model LICENSE

test-wheel: everything $(VENV)/group-test
	$(IN_SCRATCH); \
	$(PIP) wheel --no-build-isolation -C build-dir="$(OUT)-wheel" "$(CURDIR)"; \
	"$(TOOLS)/python" -m venv --without-pip fresh; \
	$(PIP) --python fresh/bin/python install --no-index wootz-*.whl; \
	fresh/bin/python -m wootz --info; \
	fresh/bin/python examples/language_model.py LICENSE

lint: everything $(VENV)/group-lint $(VENV)/group-test
	$(call install-packages,$(LINT_PACKAGES))
	"$(TOOLS)/ruff" format --check
	"$(TOOLS)/ruff" check
	MYPYPATH="$(OUT)/python" "$(TOOLS)/mypy"
	find $(SOURCE_FOLDERS) -regex '.*\.\(cpp\|h\|cu\|cuh\)' -exec clang-format --dry-run -Werror {} +
	run-clang-tidy -quiet -p "$(BUILD)" -j $(CMAKE_BUILD_PARALLEL_LEVEL) \
	  $(foreach folder,$(SOURCE_FOLDERS),'^$(CURDIR)/$(folder)/.*\.cpp$$')

bench: library $(VENV)/group-bench-$(DEVICE)
	$(PYTHON) -m bench --device $(DEVICE) $(ARGS)

bench-cpp: everything
	"$(BUILD)/bench/wootz_bench" $(ARGS)

docs: library
	$(PYTHON) docs/write_api.py

install: library
	$(if $(shell mkdir -p "$(PREFIX)" 2>/dev/null; test -w "$(PREFIX)" || echo no),$(SUDO)) \
	  cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	rm -rf "$(BUILD)" "$(BUILD)-wheel"

# Set-up

define install-packages
@if command -v dpkg-query >/dev/null; then \
  missing=$$(for name in $(1); do \
    dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; \
  done); \
  [ -z "$$missing" ] || { echo Installing $$missing; $(SUDO) apt-get -qq update && \
    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $$missing; }; \
else echo "Not a Debian system, so this assumes the equivalents of: $(1)"; fi
endef

define build
cmake -S . -B "$(BUILD)" --log-level=WARNING -DWOOTZ_PYTHON=ON -DWOOTZ_TESTS=$(1) \
  -DPython_EXECUTABLE="$(TOOLS)/python"
cmake --build "$(BUILD)"
endef

build-packages:
	$(call install-packages,$(BUILD_PACKAGES))

$(VENV)/ready: | build-packages
	"$(BASE_PYTHON)" -m venv "$(VENV)"
	$(PIP) install "pip>=25.1"
	touch $@

# A dependency group of pyproject.toml.
$(VENV)/group-%: pyproject.toml $(VENV)/ready
	$(PIP) install --group $*
	touch $@

library: $(VENV)/group-build
	$(call build,OFF)

everything: $(VENV)/group-build
	$(call install-packages,$(TEST_PACKAGES))
	$(call build,ON)
