#!/usr/bin/env bash
# The tests, on the built wheel and the lowest versions that it admits:  test_lowest.sh PYTHON [PYTEST ARGS]
# Needs uv, and root for loopback-only.
set -euo pipefail
python=${1:?usage: test_lowest.sh PYTHON [PYTEST ARGS]}
shift
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

uv venv --quiet --seed --python "$python" "$work/venv"
export VIRTUAL_ENV=$work/venv PATH=$work/venv/bin:$PATH
uv build --quiet --wheel --out-dir "$work"
uv pip compile --quiet --resolution lowest-direct --no-deps --no-annotate pyproject.toml >"$work/lowest.txt"
uv pip install --quiet --requirement "$work/lowest.txt" "$(echo "$work"/*.whl)[test]"

# Away from the source, so that only the wheel can be imported.
mkdir "$work/tree"
git ls-files | grep -v '^isaac_tune/' | tar --create --files-from - | tar --extract --directory "$work/tree"
cd "$work/tree"
scripts/loopback-only pytest "$@"
