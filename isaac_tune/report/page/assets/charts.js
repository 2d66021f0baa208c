// Each chart is a function from the data to Plotly's traces and layout.
"use strict";

const MOST_BACKGROUND_CURVES = 300;
const MOST_VALUES_IN_A_TOOLTIP = 10;

const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const ofKind = (kind) => sweep.runs.filter((run) => kindOf(run) === kind);
const selectedRuns = () => (view.selected ? [view.selected] : []);
const clipped = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);

function tooltip(run) {
  return [
    `<b>Run ${plain(run.id)}</b> ${run.outcome}${run.score === null ? "" : `, score ${numberText(run.score)}`}`,
    ...sweep.parameters
      .slice(0, run.isDefaults ? 0 : MOST_VALUES_IN_A_TOOLTIP)
      .map(({ name }, index) => plain(`${clippedFront(name, 30)} = ${clipped(valueText(run, index), 40)}`))
      .filter((_, index) => !isInactive(run, index)),
    ...(run.isDefaults ? ["the defaults"] : []),
    ...run.breaches.map((text) => plain(`ineligible: ${text}`)),
  ].join("<br>");
}

function labelledAxis(labels, more = {}) {
  return axis("", { tickvals: labels.map((_, index) => index), ticktext: labels.map(plain), showgrid: false, ...more });
}

const aboutRuns = (runs) => ({ customdata: runs.map((run) => run.id), hovertext: runs.map(tooltip), hoverinfo: "text" });

function dots(runs, x, y, marker, more = {}) {
  return { mode: "markers", x: runs.map(x), y: runs.map(y), marker, showlegend: false, ...aboutRuns(runs), ...more };
}

const selectionRing = () => ({ symbol: "circle-open", size: 17, color: colour("selected"), line: { width: 2.5 } });
const ineligibleMark = () => ({ symbol: "diamond-open", size: 8, color: colour("interrupted") });
const bestStar = () => ({ symbol: "star", size: 12, color: colour("best"), line: { width: 0.5, color: colour("card") } });

function defaultsLine() {
  if (!sweep.defaults) return [];
  const [y, line] = [sweep.defaults.score, { color: colour("defaults"), dash: "dash", width: 1.5 }];
  return [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line, name: "defaults", showlegend: true }];
}

/** The winner is never an outlier. */
function scoreRange(runs) {
  const scores = runs.filter((run) => run.score !== null).map((run) => [run.score, run.score]);
  return usualRange(scores, runs.filter((run) => run.isBest && run.mayWin).map((run) => run.score));
}

function seedsChart() {
  const sides = [["defaults", "defaults", sweep.defaults], ["tuned", "best", sweep.tuned]].filter((side) => side[2]);
  const traces = sides.flatMap(([, tone, { score, scores }], row) => [
    { x: [score], y: [row], marker: { symbol: "line-ns-open", size: 22, color: colour(tone), line: { width: 2 } }, hovertemplate: "mean %{x}<extra></extra>" },
    { x: scores, y: scores.map(() => row), marker: { size: 10, opacity: 0.65, color: colour(tone) }, hovertemplate: "%{x}<extra></extra>" },
  ]);
  const yaxis = labelledAxis(sides.map(([name]) => name), { range: [-0.6, sides.length - 0.4], showgrid: true, fixedrange: true });
  return [traces.map((trace) => ({ ...trace, mode: "markers" })), { xaxis: axis("score on each seed", { fixedrange: true }), yaxis }];
}

/** Many runs as one trace, with gaps between them: a trace for each would make the page crawl. */
function curves(name, runs, tone, width, opacity, dash = "solid") {
  const trace = { name, x: [], y: [], customdata: [], hovertext: [], opacity, line: { color: colour(tone), width, dash } };
  for (const run of runs) {
    trace.x.push(...run.steps, null);
    trace.y.push(...run.curve, null);
    const text = tooltip(run);
    for (let point = 0; point <= run.steps.length; point++) {
      trace.customdata.push(run.id);
      trace.hovertext.push(text);
    }
  }
  const mode = runs.some((run) => run.curve.filter((value) => value !== null).length === 1) ? "lines+markers" : "lines";
  return { ...trace, mode, marker: { size: 3 + width }, hovertemplate: "%{hovertext}<br>%{y:.4~g} at step %{x}<extra></extra>" };
}

function defaultsCurves(runs) {
  const breaksBound = runs.some(isIneligible);
  const name = breaksBound ? "defaults (ineligible)" : "defaults";
  return { ...curves(name, runs, "defaults", 1.8, 1, breaksBound ? "dot" : "solid"), identity: "defaults" };
}

const selectedCurves = (runs) => runs.map((run) => curves(`run ${plain(run.id)}`, [run], "selected", 3, 1));

function curvesChart() {
  const drawn = sweep.runs.filter((run) => run.steps.length);
  const others = drawn.filter((run) => !run.isBestTuned && !run.isDefaults);
  const every = Math.ceil(others.length / MOST_BACKGROUND_CURVES);
  const background = others.filter((run, index) => index % every === 0 || run.outcome === "running");
  byId("curves-note").textContent = !drawn.length
    ? "No run has logged the metric."
    : every > 1 ? `One run in ${every} is drawn; select any other in the table.` : "";
  const faint = background.length > 60 ? 0.35 : 0.55;
  const breaksBound = (run) => kindOf(run) === "completed" && isIneligible(run);
  const usual = background.filter((run) => !breaksBound(run));
  const traces = [
    curves("ineligible", background.filter(breaksBound), "interrupted", 1.2, faint + 0.2, "dot"),
    ...["stopped", "interrupted", "failed", "completed", "running"].map((kind) =>
      curves(kind, usual.filter((run) => kindOf(run) === kind), kind, 1, kind === "running" ? 1 : faint),
    ),
    defaultsCurves(drawn.filter((run) => run.isDefaults)),
    curves("best tuned", drawn.filter((run) => run.isBestTuned), "best", 1.8, 1),
    ...selectedCurves(selectedRuns()),
  ];
  const winners = drawn.filter((run) => run.isBest && run.mayWin).flatMap((run) => extentOf(run.curve.slice(-1))).flat();
  const range = usualRange(drawn.flatMap((run) => extentOf(run.curve)), [...winners, ...limitValues(sweep.metric)]);
  const yaxis = axis(sweep.metric, limitedTo(range));
  const layout = { showlegend: true, xaxis: axis("step", { exponentformat: "SI" }), yaxis, shapes: limitShapes(sweep.metric) };
  return [[...traces, ...endsOffScale(drawn, range)], layout];
}

function comparisonChart() {
  return bandsChart(selectedCurves(selectedRuns().filter((run) => !whyNotInBands(run))));
}

function endsOffScale(runs, range) {
  const end = (run) => run.curve.at(-1);
  const outside = runs.filter((run) => range && end(run) !== null && (end(run) < range[0] || end(run) > range[1]));
  const marks = [dots(outside, (run) => run.steps.at(-1), end, { color: colour("stopped"), size: 9 })];
  marks.push(dots(outside.filter((run) => run === view.selected), (run) => run.steps.at(-1), end, selectionRing()));
  return marks.map((trace) => pinned(trace, range));
}

function progressChart() {
  const ended = sweep.runs.filter((run) => run.outcome !== "running");
  ended.sort((a, b) => a.start + a.seconds - (b.start + b.seconds));
  const unit = timeUnitOf("progress", ended.reduce((sum, run) => sum + run.seconds, 0));
  const [spentBy, line] = [new Map(), { x: [], y: [] }];
  let [spent, record] = [0, null];
  for (const run of ended) {
    spentBy.set(run, (spent += run.seconds / unit.seconds));
    if (run.mayWin && (record === null || sweep.sign * (run.score - record) > 0)) record = run.score;
    line.x.push(spent);
    line.y.push(record);
  }
  const [x, y, completed] = [(run) => spentBy.get(run), (run) => run.score, sweep.runs.filter((run) => run.mayWin)];
  const ineligible = ended.filter((run) => kindOf(run) === "completed" && isIneligible(run) && run.score !== null);
  const traces = [
    dots(ineligible, x, y, ineligibleMark(), { name: "ineligible", showlegend: true }),
    dots(completed, x, y, { color: colour("completed"), size: 6, opacity: 0.55 }, { name: "completed", showlegend: true }),
    { ...line, name: "best so far", mode: "lines", line: { shape: "hv", color: colour("best"), width: 2 }, hoverinfo: "skip" },
    dots(completed.filter((run) => run.isBest), x, y, bestStar(), { name: "best configuration", showlegend: true }),
    dots(selectedRuns().filter((run) => !whyNotInProgress(run)), x, y, selectionRing()),
  ];
  const xaxis = axis(`slot time spent (${unit.name})`, { rangemode: "tozero" });
  const range = scoreRange([...completed, ...ineligible]);
  const yaxis = axis("score", limitedTo(range));
  return [traces.map((trace) => pinned(trace, range)), { showlegend: true, xaxis, yaxis, shapes: defaultsLine() }];
}

function importanceChart() {
  const shares = sweep.importance.map(([, share]) => share);
  const bars = { type: "bar", orientation: "h", x: shares, y: shares.map((_, row) => row), marker: { color: colour("completed") } };
  const labels = { texttemplate: "%{x:.0%}", textposition: "outside", cliponaxis: false, hoverinfo: "skip" };
  const xaxis = axis("", { tickformat: ".0%", range: [0, largest(shares) * 1.25], fixedrange: true });
  const names = sweep.importance.map(([name]) => clippedFront(name, isNarrow() ? 22 : 60));
  const yaxis = labelledAxis(names, { autorange: "reversed", fixedrange: true, ticklabelstandoff: 8 });
  return [[{ ...bars, ...labels }], { xaxis, yaxis, bargap: 0.35, height: 50 + 30 * names.length }];
}

function timelineChart() {
  const unit = timeUnitOf("timeline", largest(sweep.runs.map((run) => run.start + run.seconds)));
  const outline = { color: colour("card"), width: sweep.runs.length / sweep.slots.length > 100 ? 0 : 1 };
  const bars = (name, runs, tone) => ({
    type: "bar",
    orientation: "h",
    name,
    base: runs.map((run) => run.start / unit.seconds),
    x: runs.map((run) => run.seconds / unit.seconds),
    y: runs.map((run) => run.slot),
    width: 0.75,
    marker: { color: colour(tone), line: outline },
    ...aboutRuns(runs),
  });
  const traces = [
    ...["completed", "stopped", "failed", "interrupted", "running"].map((kind) => bars(kind, ofKind(kind), kind)),
    bars("best", ofKind("completed").filter((run) => run.isBest), "best"),
    ...selectedRuns().map((run) => bars(`run ${plain(run.id)}`, [run], "selected")),
  ];
  const yaxis = labelledAxis(sweep.slots, { autorange: "reversed", showticklabels: sweep.slots.length <= 40, ticklabelstandoff: 8 });
  const height = Math.min(720, (isNarrow() ? 160 : 110) + 26 * sweep.slots.length);
  return [traces, { showlegend: true, barmode: "overlay", xaxis: axis(`time since the first run (${unit.name})`), yaxis, height }];
}

const CHARTS = {
  seeds: seedsChart,
  curves: curvesChart,
  progress: progressChart,
  bands: comparisonChart,
  "trade-off": () => tradeOffChart(),
  importance: importanceChart,
  timeline: timelineChart,
};

function drawChart(node) {
  const [kind, index] = node.id.split("-");
  const [traces, layout] = CHARTS[node.id]?.() ?? (kind === "term" ? termChart : parameterChart)(Number(index));
  const isFirst = !node.on;
  plot(node, traces.filter((trace) => trace.x.length), layout);
  if (isFirst) node.on("plotly_click", ({ points: [point] }) => point.customdata && selectRun(point.customdata));
}
