// The score against one parameter.
"use strict";

const LONGEST_CHOICE = 18;
const PIXELS_FOR_A_LABEL = 16;

/** Short, and as unlike each other as the choices are: what all of them begin with goes first. */
function choiceLabels(choices) {
  if (choices.every((text) => text.length <= LONGEST_CHOICE)) return choices;
  let shared = 0;
  while (shared < choices[0].length - 1 && choices.every((text) => text[shared] === choices[0][shared])) shared++;
  const cuts = [
    (text) => clipped(text, LONGEST_CHOICE),
    (text) => clippedFront(text, LONGEST_CHOICE),
    (text) => `…${clipped(text.slice(shared), LONGEST_CHOICE)}`,
  ];
  const distinct = cuts.map((cut) => choices.map(cut)).find((labels) => new Set(labels).size === labels.length);
  return distinct ?? choices.map((text, index) => `${index + 1}: ${clipped(text, LONGEST_CHOICE)}`);
}

/** Plotly would drop labels at will. Where not all fit, only those of the winner and the selected run are left. */
function choiceAxis(index) {
  const labels = choiceLabels(sweep.parameters[index].choices);
  const room = (byId(`parameter-${index}`).clientWidth - 70) / labels.length;
  const marked = sweep.runs.filter((run) => run.isBestTuned || run === view.selected).map((run) => run.values[index]);
  const tickvals = labels.map((_, at) => at).filter((at) => room >= PIXELS_FOR_A_LABEL || marked.includes(at));
  const fitsAcross = largest(labels.map((text) => text.length)) * 7.5 < room;
  return axis("", {
    tickvals,
    ticktext: tickvals.map((at) => plain(labels[at])),
    tickangle: fitsAcross ? 0 : -90,
    ticklabeloverflow: "allow",
    showgrid: false,
    range: [-0.5, labels.length - 0.5],
  });
}

/** With a format, Plotly writes every tick of a log axis in full. It has none below 0, so there the axis holds the sizes. */
function numberAxis({ log, low, high }) {
  const [from, to] = log ? [low, high].map((end) => Math.log10(Math.abs(end))) : [low, high];
  const range = [from - (to - from) / 25, to + (to - from) / 25];
  if (!log) return axis("", { range });
  const decades = Math.abs(to - from);
  const dtick = decades >= 2 ? Math.ceil(decades / 4) : decades >= 0.7 ? "D2" : undefined;
  return axis("", { range, type: "log", tickformat: "~g", tickprefix: low < 0 ? "−" : "", nticks: 4, dtick });
}

function parameterChart(index) {
  const parameter = sweep.parameters[index];
  const placed = (runs) => runs.filter((run) => run.values[index] !== null);
  const hasPlace = (run) => run.score !== null && ["completed", "stopped"].includes(kindOf(run));
  const scored = (runs) => placed(runs).filter(hasPlace);
  const nudge = (run) => (parameter.choices ? (((Number(run.id) * 0.618) % 1) - 0.5) * 0.4 : 0); // so that equal choices don't hide each other
  const place = (run) => (parameter.log ? Math.abs(run.values[index]) : run.values[index]);
  const [x, y, size] = [(run) => place(run) + nudge(run), (run) => run.score, sweep.runs.length > 300 ? 4 : 7];
  const [failed, selectedWithoutPlace] = [placed(ofKind("failed")), placed(selectedRuns()).filter((run) => !hasPlace(run))];
  const alongEdge = { yaxis: "y2", cliponaxis: false };
  const traces = [
    dots(scored(ofKind("stopped")), x, y, { color: colour("stopped"), size, symbol: "circle-open", opacity: 0.8 }),
    dots(scored(ofKind("completed").filter((run) => !run.mayWin)), x, y, ineligibleMark()),
    dots(scored(sweep.runs.filter((run) => run.mayWin)), x, y, { color: colour("completed"), size, opacity: 0.7 }),
    dots(failed, x, () => 0, { color: colour("failed"), size: 6, symbol: "x-thin-open" }, alongEdge),
    dots(scored(ofKind("completed").filter((run) => run.isBest)), x, y, bestStar()),
    dots(scored(selectedRuns()), x, y, selectionRing()),
    dots(selectedWithoutPlace, x, () => 0, selectionRing(), alongEdge),
  ];
  const range = scoreRange(sweep.runs.filter(hasPlace));
  const xaxis = { ...(parameter.choices ? choiceAxis(index) : numberAxis(parameter)), anchor: "free", position: 0 };
  const yaxis = axis("score", { domain: [failed.length + selectedWithoutPlace.length ? 0.12 : 0, 1], ...limitedTo(range) });
  const yaxis2 = { domain: [0, 0.1], visible: false, fixedrange: true };
  const height = xaxis.tickangle ? 320 : 230;
  return [traces.map((trace) => pinned(trace, range)), { xaxis, yaxis, yaxis2, shapes: defaultsLine(), height }];
}
