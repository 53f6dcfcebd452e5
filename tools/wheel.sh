#!/usr/bin/env bash
# Builds a wheel that needs no system package, into the folder that is its argument.
set -euo pipefail
destination=$(realpath -m "$1")
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH" CCACHE_BASEDIR=$PWD

# With these compilers, and in a folder beside `build`, ccache finds what `make build` has compiled.
rm -rf build.wheel/raw
CC=cc CXX=c++ pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps --wheel-dir build.wheel/raw \
  --config-settings build-dir=build.wheel --config-settings cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache .
# Halide and MindSpore come in wheels of their own.
auditwheel repair --exclude 'libHalide*' --exclude 'libmindspore*' --wheel-dir "$destination" build.wheel/raw/*.whl
