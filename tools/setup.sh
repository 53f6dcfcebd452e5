#!/usr/bin/env bash
# Installs what gkfuse needs on Debian 12: system packages with apt, and Halide, MindSpore and CMake into .venv.
# With the argument `tests` it also installs what the tests and the linters need.
set -euo pipefail
cd "$(dirname "$0")/.."

requirements=tools/requirements.txt
packages=(
  ccache g++ libcli11-dev libeigen3-dev libgraphviz-dev libmimalloc-dev libprotobuf-dev libpugixml-dev libspdlog-dev
  libxxhash-dev libzip-dev ninja-build pkg-config protobuf-compiler python3-venv rapidjson-dev
)
if [[ ${1-} == tests ]]; then
  requirements=tools/requirements-test.txt
  packages+=(
    clang-format clang-tidy git graphviz libgmock-dev libgtest-dev
    # For the pages of `--html`.
    chromium chromium-driver fonts-liberation
    # For `make sanitize` and `make fuzz`.
    clang libclang-rt-dev
    # The tests run what `gkfuse compile --cpu aarch64` writes.
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
  )
fi
missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check --requirement "$requirements"
