"""Whole pages: a sweep's report, and the comparison of several."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from isaac_tune.report.compare import comparison_table
from isaac_tune.report.page.comparison_data import comparison_section
from isaac_tune.report.page.parts import SECTIONS, PageParts
from isaac_tune.report.page.templates import assets, embedded_json, render
from isaac_tune.store.files import replacing
from isaac_tune.store.stored_sweep import StoredSweep

_SCRIPTS = (
    *("plots.js", "outliers.js", "common.js", "limits.js", "charts.js", "parameter_chart.js", "term_chart.js"),
    *("trade_off.js", "bands.js", "table.js", "absences.js", "selection.js", "main.js"),
)
_COMPARISON_SCRIPTS = ("plots.js", "outliers.js", "bands.js", "comparison.js")


def write_page(path: Path, stored: StoredSweep) -> None:
    parts = PageParts(stored, written=time.strftime("%Y-%m-%d %H:%M %Z")).all()
    _write(path, page_html(stored, parts))


def write_comparison_page(path: Path, stored_sweeps: Sequence[StoredSweep], baseline: str | None = None) -> None:
    folders = [stored.folder.root for stored in stored_sweeps]
    comparison = comparison_section(comparison_table(stored_sweeps, baseline))
    write_chart_page(path, "comparison.html", folders=folders, comparison=comparison)


def write_chart_page(path: Path, template: str, **values: Any) -> None:
    """A page whose only chart is that of the bands."""
    _write(path, render(template, is_live=False, **values, **assets(_COMPARISON_SCRIPTS)))


def page_html(stored: StoredSweep, parts: Mapping[str, Any], version: str | None = None) -> str:
    """With a `version`, the page asks its server for what has changed since."""
    sections = {name: parts[f"section/{name}"] for name in SECTIONS}
    drawn = {key: part for key, part in parts.items() if not key.startswith("section/")}
    data = {"parts": drawn, "sections": {name: bool(html) for name, html in sections.items()}, "version": version}
    scripts = [*_SCRIPTS, "live.js"] if version else _SCRIPTS
    return render(
        "page.html",
        name=stored.state.sweep.name or stored.folder.root.name,
        folder=stored.folder.root,
        sections=[Markup(html) for html in sections.values()],
        data=embedded_json(data),
        is_live=version is not None,
        **assets(scripts),
    )


def _write(path: Path, page: str) -> None:
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
