"""What isaac_tune costs, beside a peer or a floor measured in the same run. Use an otherwise idle machine.

scripts/loopback-only python scripts/bench_overhead.py [--json] [PART ...]
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

from overhead import copies, hand_runs, scale, slots, updates, watching

PARTS = {
    part.__name__: part
    for part in (
        slots.grid,
        slots.auto,
        slots.continuation,
        watching.read,
        hand_runs.old_runs,
        watching.watch,
        watching.latency,
        slots.start,
        copies.copies,
        updates.updates,
        scale.commands,
        scale.driver,
        slots.many,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    rows = []
    with tempfile.TemporaryDirectory(prefix="overhead-") as root:
        for name in options.parts or PARTS:
            for row in PARTS[name](Path(root, name)):
                rows.append(dataclasses.asdict(row) | {"met": row.is_met})
                if not options.json:
                    verdict = "" if row.is_met else "MISSED"
                    print(
                        f"{row.work:<66} {row.figure:7.3f} {row.goal:<8}{verdict:<6} {row.detail}",
                        flush=True,
                    )
    if options.json:
        print(json.dumps(rows))


if __name__ == "__main__":
    main()
