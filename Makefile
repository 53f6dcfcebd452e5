CMAKE := .venv/bin/cmake
GKFUSE := build/bin/gkfuse
EXAMPLE := examples/residual_block.json
SITE_PACKAGES = $(wildcard .venv/lib/python3*/site-packages)
# A Python that has tools/requirements-bench.txt.
PEERS ?= build/peers/bin/python
JOBS ?= $(shell nproc)
CTEST = .venv/bin/ctest --parallel $(JOBS) --output-on-failure --no-tests=error
SOAK = $(CTEST) --test-dir build --timeout 36000
# Lets another clone use what this one compiled.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build run wheel test lint soak sanitize fuzz bench bench-training bench-torch clean

# Leaves the program in build/bin, and the Python package in .venv.
build: build/build.ninja
	$(CMAKE) --build build --parallel $(JOBS) --target gkfuse gkfuse_mindspore gkfuse_torch
	$(CMAKE) --install build --component python --prefix $(SITE_PACKAGES) >/dev/null

run: build
	$(GKFUSE) opt $(EXAMPLE) --explain --svg build/example.svg
	$(GKFUSE) replay $(EXAMPLE)
	$(GKFUSE) bench $(EXAMPLE)
	@echo "The fused graph is drawn in $(CURDIR)/build/example.svg"
	.venv/bin/python examples/train.py

wheel: .venv/.ready
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement tools/requirements-wheel.txt
	tools/wheel.sh dist

test: build/.tests build build/pto
	$(CMAKE) --build build --parallel $(JOBS)
	$(CTEST) --test-dir build

lint: build/.tests build
	$(CMAKE) --build build --parallel $(JOBS)
	tools/lint.sh

soak: build/.tests build build/pto
	$(CMAKE) --build build --parallel $(JOBS) --target gkfuse_tests
	GKFUSE_TEST_SEEDS=20000 $(SOAK) --tests-regex 'RandomGraph.*Cpu'
	GKFUSE_TEST_SEEDS=5000 $(SOAK) --tests-regex 'RandomGraph' --exclude-regex 'Cpu|Templates'
	GKFUSE_TEST_SEEDS=500 $(SOAK) --tests-regex 'RandomGraph.*Templates'
	GKFUSE_TEST_SEEDS=20000 $(SOAK) --tests-regex Python.Random.Graphs --verbose
	GKFUSE_TEST_SEEDS=2000 $(SOAK) --tests-regex 'Python.Random.(Programs|PyTorch)' --verbose

sanitize: export LD_LIBRARY_PATH = $(shell clang -print-runtime-dir)
sanitize: export LSAN_OPTIONS := suppressions="$(CURDIR)/tests/sanitizers/leaks.txt":print_suppressions=0
# Python has to start with the sanitizers' library, and neither it nor MindSpore frees all at exit.
sanitize: .venv/.tests build/pto
	$(CMAKE) --preset sanitize
	$(CMAKE) --build build/sanitize --parallel $(JOBS)
	$(CTEST) --test-dir build/sanitize --timeout 7200 --exclude-regex ^Python
	$(CMAKE) --install build/sanitize --component python --prefix build/sanitize/packages >/dev/null
	ln -sf $(abspath $(SITE_PACKAGES)/halide $(SITE_PACKAGES)/mindspore) build/sanitize/packages
	PYTHONPATH=$(CURDIR)/build/sanitize/packages LD_PRELOAD=libclang_rt.asan-x86_64.so \
	  ASAN_OPTIONS='detect_leaks=0:suppressions="$(CURDIR)/tests/sanitizers/accesses.txt"' \
	  $(CTEST) --test-dir build/sanitize --timeout 7200 --tests-regex ^Python --exclude-regex Wheel

fuzz: build .venv/.tests
	$(CMAKE) --preset sanitize
	$(CMAKE) --build build/sanitize --parallel $(JOBS) --target fuzz_readers fuzz_api
	PYTHONPATH=tools/bench .venv/bin/python tools/scripts/fuzz.py

bench: build $(PEERS)
	$(PEERS) tools/bench/bench_kernels.py
	$(PEERS) tools/bench/bench_operators.py
	.venv/bin/python tools/bench/bench_fusion.py

bench-training: build build/mindcv .venv/.tests
	PYTHONPATH=build/mindcv .venv/bin/python tools/bench/bench_training.py --steps 12 --memory

bench-torch: build .venv/.tests
	.venv/bin/python tools/bench/bench_torch.py
	.venv/bin/python tools/bench/bench_torch.py --dtype bfloat16 --peers inductor --steps 3
	.venv/bin/python tools/bench/bench_torch.py --memory --peers eager

clean:
	rm -rf build build.wheel dist

build/build.ninja: .venv/.ready CMakePresets.json
	$(CMAKE) --preset default
	@touch $@

build/peers/bin/python: tools/requirements-bench.txt
	python3 -m venv --copies build/peers
	build/peers/bin/pip install --quiet --requirement $< || (rm $@ && false)

# Its other dependencies serve data sets and pretrained weights, which the benchmark does without.
build/mindcv: .venv/.ready
	.venv/bin/pip install --quiet --no-deps --upgrade --target $@ mindcv==0.3.0 pyyaml tqdm

# The wheel exists only for ARM, which does not matter to headers.
build/pto: tools/requirements-pto.txt .venv/.ready
	rm -rf $@ $@.partial
	.venv/bin/pip install --quiet --no-deps --no-compile --only-binary :all: --platform manylinux2014_aarch64 \
	  --python-version 3.11 --target $@.partial --requirement $<
	mv $@.partial/tilelang/3rdparty/pto-isa $@ && rm -rf $@.partial && touch $@

build/.tests: .venv/.tests build/build.ninja
	$(CMAKE) -DBUILD_TESTING=ON build
	@touch $@

# PyTorch takes 6 GB, so `make run` does without.
.venv/.tests: tools/requirements-test.txt tools/requirements-wheel.txt .venv/.ready
	tools/setup.sh tests
	@touch $@

.venv/.ready: tools/setup.sh tools/requirements.txt
	tools/setup.sh
	@touch $@
