"""A run's findings for its reader: in words, and with the command that tries the fix."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import Finding
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import shell_line


@dataclass(frozen=True, kw_only=True)
class RunFinding:
    """Why one run learns badly, or what could be better."""

    run: str
    """Its id in a sweep, or else its folder."""
    role: str | None = None
    """`defaults` or `winner`, if it is either."""
    cause: str
    severity: str
    """`fault`, or `hint` for what only could be better."""
    summary: str
    evidence: str
    numbers: dict[str, float] = field(default_factory=dict)
    advice: str
    overrides: list[str] = field(default_factory=list)
    """The arguments to try, as the trainer takes them."""
    command: list[str] | None = None
    """The command that tries them in the sweep, if one can."""

    @property
    def subject(self) -> str:
        return f"The {self.role} (run {self.run})" if self.role else f"Run {self.run}"

    @property
    def what_to_try(self) -> str | None:
        words = self.command or self.overrides
        return shell_line(words) if words else None


def run_finding(finding: Finding, run: str, **more: Any) -> RunFinding:
    return RunFinding(
        run=run,
        cause=finding.cause,
        severity=finding.severity,
        summary=finding.summary,
        evidence=finding.evidence,
        numbers=dict(finding.numbers),
        advice=finding.advice,
        overrides=list(finding.arguments),
        **more,
    )


def weightiest_first(findings: Sequence[RunFinding]) -> list[RunFinding]:
    """Faults before hints. Otherwise the order stays, in which a run's cause comes before what it leads to."""
    return sorted(findings, key=lambda each: (each.severity != "fault", each.role is None))


def findings_of_run(
    state: SweepState, folder: SweepFolder, run: Run, role: str | None, findings: Sequence[Finding] | None = None
) -> list[RunFinding]:
    """`findings` are for a run whose result holds none."""
    if findings is None:
        findings = run.findings
    return [run_finding(each, run.id, role=role, command=_command(state, folder, run, each)) for each in findings]


def roles_of_runs(state: SweepState) -> dict[Run, str]:
    history = history_of(state)
    comparison = compare(history)
    roles = {}
    if comparison:
        roles.update(dict.fromkeys(comparison.best.candidate.runs, "winner"))
    if history.defaults:
        roles.update(dict.fromkeys(history.defaults.runs, "defaults"))
    return roles


def sweep_diagnosis(state: SweepState, folder: SweepFolder) -> list[RunFinding]:
    """For the defaults and the winner. What several of one's seeds show is said once."""
    findings: dict[tuple[str, str], RunFinding] = {}
    roles = roles_of_runs(state)
    for run in sorted(roles, key=lambda run: int(run.id)):
        for finding in findings_of_run(state, folder, run, roles[run]):
            findings.setdefault((roles[run], finding.summary), finding)
    return weightiest_first(list(findings.values()))


def finding_lines(finding: RunFinding, width: int = 10_000) -> list[str]:
    """Without its run. A command is never broken."""
    details = f"{finding.evidence} {finding.advice}"
    lines = [
        f"{finding.severity}: {finding.summary}",
        *textwrap.wrap(details, width, initial_indent="  ", subsequent_indent="  "),
    ]
    return [*lines, f"  Try: {finding.what_to_try}"] if finding.what_to_try else lines


def diagnosis_lines(findings: Sequence[RunFinding], width: int = 10_000) -> list[str]:
    """Under a heading for each run."""
    lines = []
    for subject in dict.fromkeys(finding.subject for finding in findings):
        lines.append(f"{subject}:")
        for finding in findings:
            if finding.subject == subject:
                lines += [f"  {line}" for line in finding_lines(finding, max(20, width - 2))]
    return lines


def _command(state: SweepState, folder: SweepFolder, run: Run, finding: Finding) -> list[str] | None:
    """`add` takes only keys that are searched."""
    sweep = state.sweep
    if sweep.longer_length:
        return None
    if finding.cause == "still_rising":
        comparison = compare(history_of(state))
        is_winner = comparison is not None and run in comparison.best.candidate.runs
        can_continue = is_winner and bool(sweep.profile.resume_args)
        return ["isaac-tune", "continue", str(folder.root), "--top", "1"] if can_continue else None
    searched = {plain_name(key): key for key in sweep.space.varied_keys}
    if not finding.overrides or not all(plain_name(key) in searched for key in finding.overrides):
        return None
    words = [f"{searched[plain_name(key)]}={yaml_line(value)}" for key, value in finding.overrides.items()]
    return ["isaac-tune", "add", str(folder.root), run.id, *words]
