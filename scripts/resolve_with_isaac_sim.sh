#!/usr/bin/env bash
# Asks uv's resolver whether our dependencies fit beside Isaac Sim's pins, and prints the versions that it picks.
set -euo pipefail
cd "$(dirname "$0")/.."

for pair in "5.1.0.0 3.11" "6.2.0.0 3.12"; do
  read -r kernel python <<<"$pair"
  echo "isaacsim-kernel==$kernel" |
    uv pip compile --quiet --no-annotate --no-header --python-version "$python" \
      --python-platform x86_64-manylinux_2_35 pyproject.toml - |
    grep -E '^(isaacsim-kernel|ray|psutil|aiohttp|numpy)==' | paste -sd ' '
done
