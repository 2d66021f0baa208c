"""The short form of a run's terms that its result keeps."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from isaac_tune.metrics.metric import SURVIVAL, TERM
from isaac_tune.model import TERM_CURVE_POINTS, Curve, RunResult, Term
from isaac_tune.run.curve_reader import CurveReader, replay
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.tag_values import TagValues

_MOST_TERMS = 60


def with_terms(result: RunResult, spec: RunSpec, reader: CurveReader, tags: TagValues | None) -> RunResult:
    """A continued run's curves begin with those of the runs that it went on from."""
    result = replace(result, own_weights=reader.terms.own_weights)
    if tags is None or not reader.terms.setups:
        return result
    parts = [tags]
    for earlier in spec.earlier if reader.resume_point else ():
        parts.append(TagValues(replay(replace(spec, folder=earlier.folder), earlier.started)))
    terms = {}
    for name, setup in list(reader.terms.setups.items())[:_MOST_TERMS]:
        curve = _short_curve(parts, TERM + name)
        terms[name] = Term(
            key=setup.key,
            weight=reader.terms.weight_of(name),
            counts_life=setup.counts_life,
            steps=list(map(round, curve.steps)),
            values=curve.values,
        )
    return replace(result, terms=terms, survival=_short_curve(parts, SURVIVAL).values)


def _short_curve(latest_first: list[TagValues], tag: str) -> Curve:
    steps: list[float] = []
    values: list[float] = []
    for part in latest_first:
        curve = part.curve(tag)
        kept = bisect_left(curve.steps, steps[0]) if steps else curve.count
        steps[:0], values[:0] = curve.steps[:kept], curve.values[:kept]
    short = Curve(steps, values, len(values)).condensed(TERM_CURVE_POINTS)
    return replace(short, values=[float(f"{value:.4g}") for value in short.values])
