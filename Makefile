CMAKE := .venv/bin/cmake
GKFUSE := build/bin/gkfuse
EXAMPLE := examples/residual_block.json
JOBS ?= $(shell nproc)
# Lets another clone use what this one compiled.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build run test lint sanitize clean

build: build/build.ninja
	$(CMAKE) --build build --parallel $(JOBS) --target gkfuse

run: build
	$(GKFUSE) opt $(EXAMPLE) --explain --svg build/example.svg
	$(GKFUSE) replay $(EXAMPLE)
	$(GKFUSE) bench $(EXAMPLE)
	@echo "The fused graph is drawn in $(CURDIR)/build/example.svg"

test: build/build.ninja
	$(CMAKE) --build build --parallel $(JOBS)
	.venv/bin/ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error

lint: build/build.ninja
	$(CMAKE) --build build --parallel $(JOBS)
	tools/lint.sh

sanitize: .venv/.ready
	$(CMAKE) --preset sanitize
	$(CMAKE) --build build/sanitize --parallel $(JOBS)
	.venv/bin/ctest --test-dir build/sanitize --parallel $(JOBS) --output-on-failure --no-tests=error

clean:
	rm -rf build

build/build.ninja: .venv/.ready CMakePresets.json
	$(CMAKE) --preset default
	@touch $@

.venv/.ready: tools/setup.sh tools/requirements.txt
	tools/setup.sh
	@touch $@
