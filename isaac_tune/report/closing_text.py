"""What is printed at the end of a sweep, and of `status`: the winner, the warnings, and what to try next."""

from __future__ import annotations

import socket

from isaac_tune.model import Outcome, canonical
from isaac_tune.report.arguments import shell_line
from isaac_tune.report.result import RunSummary, SweepResult
from isaac_tune.report.verdict_text import score_text, verdict_lines
from isaac_tune.report.wording import exact_text, outcome_word, params_text
from isaac_tune.text import number


def closing_lines(result: SweepResult) -> list[str]:
    lines = [f"Finding: {finding}" for finding in result.findings]
    lines += [f"warning: {warning}" for warning in result.warnings]
    if lines:
        lines.append("")
    lines += best_lines(result) + result.suggestions
    return [*lines, "", *longer_run_lines(result)] if result.longer_runs else lines


def longer_run_lines(result: SweepResult) -> list[str]:
    lines = ["Trained for longer, on one seed each. These scores are no part of the sweep's result:"]
    latest = {(run.dir.parent, canonical(run.params), run.seed, run.task): run for run in result.longer_runs}
    for run in latest.values():
        where = f"{run.dir.parent.parent.name}, run {run.id}"
        step = _steps_of(run)
        state = number(run.score) if run.outcome is Outcome.COMPLETED else outcome_word(run.outcome)
        task = f" on {run.task}" if run.task else ""
        lines.append(f"  {where}: {state}{step}{task}, with {params_text(run.params)}")
        if detail := run.checkpoint if run.outcome is Outcome.COMPLETED else run.reason:
            lines.append(f"    {detail}")
        if run.breaks_require:
            lines.append("    It breaks `require`, so it cannot take the place of the sweep's winner.")
    return lines


def _steps_of(run: RunSummary) -> str:
    if run.last_step is None:
        return ""
    if run.outcome is Outcome.COMPLETED and run.score_step is not None and run.score_step < run.last_step:
        return f" at step {run.score_step:,.0f} of {run.last_step:,}"
    return f" at step {run.last_step:,}"


def best_lines(result: SweepResult) -> list[str]:
    best = result.best
    if best is None and result.closest:
        closest = result.closest
        return [
            f"No configuration meets `require`. The closest: {score_text(closest)}",
            f"  {params_text(closest.params)}",
        ]
    if best is None:
        return [no_winner_text(result)]
    lines = [f"Best {result.objective}: {score_text(best)}"]
    lines += [f"  {key}={exact_text(value)}" for key, value in best.params.items()] or ["  (the defaults)"]
    for title, values in (("On each task", best.task_scores), ("With", best.metrics)):
        if values:
            lines.append(f"{title}: {', '.join(f'{name} {number(value)}' for name, value in values.items())}")
    lines += verdict_lines(result)
    if result.tuned and not best.params:
        lines.append(f"The best tuned configuration had: {params_text(result.tuned.params)}")
    if best.caveat:
        lines.append(best.caveat)
    if best.checkpoint:
        node = next(run.node for run in result.runs if run.id == best.run_id)
        is_elsewhere = node not in (None, socket.gethostname()) and not best.checkpoint.exists()
        lines.append(f"Checkpoint: {best.checkpoint}{f' (on the node {node})' if is_elsewhere else ''}")
    subject = "it" if best.params else "the defaults"
    return [*lines, f"Train {subject} again, as in run {best.run_id}:", f"  {shell_line(best.command)}"]


def no_winner_text(result: SweepResult) -> str:
    if result.closest:
        return "No configuration meets `require`."
    if result.state == "failed" and result.reason and any(run.score is not None for run in result.runs):
        return f"No run may win, because the sweep failed: {result.reason}"
    if any(run.outcome is Outcome.COMPLETED for run in result.runs):
        return "No run that may win has a score."
    return "No run has completed."
