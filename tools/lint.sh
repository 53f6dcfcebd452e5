#!/usr/bin/env bash
# Checks format, lint and types. Needs a finished build, whose dependency lists say what clang-tidy may skip.
set -euo pipefail
cd "$(dirname "$0")/.."

git ls-files -z --cached --others --exclude-standard '*.c' '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy
.venv/bin/python tools/scripts/check_layers.py
.venv/bin/python tools/scripts/tidy.py
