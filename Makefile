CMAKE := .venv/bin/cmake
GKFUSE := build/bin/gkfuse
EXAMPLE := examples/residual_block.json
SITE_PACKAGES = $(wildcard .venv/lib/python3*/site-packages)
# A Python that has tools/requirements-bench.txt.
PEERS ?= build/peers/bin/python
JOBS ?= $(shell nproc)
SOAK = .venv/bin/ctest --test-dir build --parallel $(JOBS) --timeout 36000 --output-on-failure --no-tests=error
# Lets another clone use what this one compiled.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build run test lint soak sanitize fuzz bench clean

# Leaves the program in build/bin, and the Python package in .venv.
build: build/build.ninja
	$(CMAKE) --build build --parallel $(JOBS) --target gkfuse gkfuse_mindspore
	$(CMAKE) --install build --component python --prefix $(SITE_PACKAGES) >/dev/null

run: build
	$(GKFUSE) opt $(EXAMPLE) --explain --svg build/example.svg
	$(GKFUSE) replay $(EXAMPLE)
	$(GKFUSE) bench $(EXAMPLE)
	@echo "The fused graph is drawn in $(CURDIR)/build/example.svg"
	.venv/bin/python examples/train.py

test: build
	$(CMAKE) --build build --parallel $(JOBS)
	.venv/bin/ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error

lint: build
	$(CMAKE) --build build --parallel $(JOBS)
	tools/lint.sh

soak: build
	$(CMAKE) --build build --parallel $(JOBS) --target gkfuse_tests
	GKFUSE_TEST_SEEDS=20000 $(SOAK) --tests-regex 'RandomGraph.*Cpu'
	GKFUSE_TEST_SEEDS=5000 $(SOAK) --tests-regex 'RandomGraph' --exclude-regex Cpu

sanitize: export LSAN_OPTIONS := suppressions="$(CURDIR)/tests/sanitizers/leaks.txt":print_suppressions=0
sanitize: .venv/.ready
	$(CMAKE) --preset sanitize
	$(CMAKE) --build build/sanitize --parallel $(JOBS) --target gkfuse gkfuse_tests gkfuse_api_tests softmax
	.venv/bin/ctest --test-dir build/sanitize --exclude-regex ^Python --timeout 7200 --parallel $(JOBS) --output-on-failure --no-tests=error

fuzz: build
	$(CMAKE) --preset sanitize
	$(CMAKE) --build build/sanitize --parallel $(JOBS) --target fuzz_readers fuzz_api
	.venv/bin/python tools/scripts/fuzz.py

bench: build $(PEERS)
	$(PEERS) tools/scripts/bench_kernels.py
	$(PEERS) tools/scripts/bench_operators.py

clean:
	rm -rf build

build/build.ninja: .venv/.ready CMakePresets.json
	$(CMAKE) --preset default
	@touch $@

build/peers/bin/python: tools/requirements-bench.txt
	python3 -m venv --copies build/peers
	build/peers/bin/pip install --quiet --requirement $< || (rm $@ && false)

.venv/.ready: tools/setup.sh tools/requirements.txt
	tools/setup.sh
	@touch $@
