"""The last values of a run's tags, within a limit, since each goes into the journal."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from isaac_tune.metrics.reader import sanitise_tag

MOST_TAGS = 200
_LONGEST_TAG = 200


def final_values(latest: Mapping[str, float], named: Collection[str]) -> dict[str, float]:
    """The named tags, and then the others in the order in which they first came."""
    wanted = set(map(sanitise_tag, named))
    usable = [tag for tag, value in latest.items() if math.isfinite(value) and len(tag) <= _LONGEST_TAG]
    kept = sorted(usable, key=lambda tag: sanitise_tag(tag) not in wanted)[:MOST_TAGS]
    return {tag: float(f"{latest[tag]:.7g}") for tag in kept}
