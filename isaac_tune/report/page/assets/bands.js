// Mean learning curves with their 95% bands, on the screen and as a figure to download.
"use strict";

// Okabe and Ito's colours, which stay apart for colour-blind readers. The dashes do the same in print.
const BAND_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c8c8c", "#b5a900"];
const BAND_DASHES = ["solid", "dash", "12px,3px", "dashdot"]; // dots are for the ineligible

let bands = null;

/** It drops whole words, since a number that is cut reads as another. A single word keeps both of its ends. */
function shortenedName(name, longest) {
  if (name.length <= longest) return name;
  const cut = name.lastIndexOf(" ", longest - 2);
  if (cut > 0) return `${name.slice(0, cut)} …`;
  const [word, ...others] = name.split(" ");
  const kept = word.includes("=") ? clippedFront(word, longest) : `${word.slice(0, longest - 11)}…${word.slice(-10)}`;
  return others.length ? `${word.length > longest ? kept : word} …` : kept;
}

function legendText(row, longestName) {
  const marks = [row.isWinner && "winner", row.isBaseline && "baseline", row.isIneligible && "ineligible"].filter(Boolean);
  const room = longestName - marks.join(", ").length;
  return `${row.isWinner ? "★ " : ""}${shortenedName(row.name, room)} (${[...marks, `n = ${row.n}`].join(", ")})`;
}

function bandTraces(row, band, unit, index, longestName) {
  const [x, color] = [band.x.map((value) => value / unit.seconds), BAND_COLOURS[index]];
  const edge = (side) => band.mean.map((mean, at) => mean + side * band.margin[at]);
  const shared = { identity: row.name, legendgroup: row.name, mode: x.length > 1 ? "lines" : "markers" };
  // The band of two seeds is six times as wide as they are apart, and would hide the other lines.
  const fillcolor = `${color}${row.n === 2 ? "14" : "2e"}`;
  const outline = { x: [...x, ...[...x].reverse()], y: [...edge(1), ...edge(-1).reverse()], line: { width: 0, color } };
  const area = { ...shared, ...outline, fill: "toself", fillcolor, showlegend: false, hoverinfo: "skip" };
  const dashes = row.isIneligible ? ["dot"] : BAND_DASHES;
  const style = { color, width: row.isWinner ? 3.5 : 2, dash: row.isWinner ? "solid" : dashes[index % dashes.length] };
  const hovertemplate = `${plain(shortenedName(row.name, 100)).replaceAll("%", "&#37;")}: %{y:.4~g}<extra></extra>`;
  const line = { ...shared, x, y: band.mean, name: plain(legendText(row, longestName)), line: style, hovertemplate };
  return { area, line };
}

/** `others` are further lines, against steps. */
function bandsChart(others = [], longestName = isNarrow() ? 36 : 60) {
  const [against, task] = [byId("bands-axis").value, byId("bands-task").value];
  const rows = bands.rows.filter((row) => row.task === task);
  const longest = Math.max(0, ...rows.map((row) => row[against]?.x.at(-1) ?? 0));
  const unit = against === "seconds" ? timeUnitOf("bands", longest) : { seconds: 1 };
  const drawn = rows.flatMap((row, index) => (row[against] ? [bandTraces(row, row[against], unit, index, longestName)] : []));
  const lines = [...drawn.map(({ line }) => line), ...others];
  const xaxis = axis(against === "seconds" ? `training time (${unit.name})` : "step", { exponentformat: "SI" });
  const legend = { ...baseLayout().legend, traceorder: "normal" };
  const leading = rows.filter((row, index) => index === 0 || row.isWinner);
  const ends = leading.flatMap((row) => extentOf(row[against]?.mean.slice(-1) ?? [])).flat();
  const range = rangeAround(lines.flatMap((line) => extentOf(line.y)), [...ends, ...others.flatMap((line) => extentOf(line.y)).flat()]);
  const yaxis = axis(rows[0]?.metric ?? bands.metric, limitedTo(range));
  const height = 380 + (isNarrow() ? 22 : 10) * lines.length;
  const step = against === "steps" ? rows[0]?.common_step : undefined;
  const upright = { type: "line", x0: step, x1: step, yref: "paper", y0: 0, y1: 1, line: { color: "#8c8c8c", width: 1 } };
  const shapes = step === undefined ? [] : [upright];
  const layout = { showlegend: true, legend, shapes, xaxis, yaxis, height, uirevision: against + task };
  return [[...drawn.map(({ area }) => area), ...lines], layout];
}

/** Black on white, whatever the page's theme. */
function paperFigure() {
  const [data, { xaxis, yaxis, legend }] = bandsChart([], 60);
  const printed = { gridcolor: "#e6e6e6", showline: true, linecolor: "#000", ticks: "outside" };
  const font = { family: "Helvetica, Arial, sans-serif", size: 14, color: "#000" };
  const layout = { xaxis: { ...xaxis, ...printed }, yaxis: { ...yaxis, ...printed }, legend, font, showlegend: true };
  return { data, layout: { ...layout, margin: { l: 10, r: 20, t: 10, b: 10 } } };
}

function startBands(redraw) {
  bands = JSON.parse(byId("band-data").textContent);
  const tasks = [...new Set(bands.rows.map((row) => row.task))];
  fillSelect(byId("bands-task"), tasks);
  byId("bands-task").hidden = tasks.length < 2;
  byId("bands-axis").hidden = !bands.rows.every((row) => row.seconds || !row.steps);
  byId("bands-axis").onchange = byId("bands-task").onchange = redraw;
  byId("bands-save").onclick = () =>
    Plotly.downloadImage(paperFigure(), { format: "svg", width: 640, height: 400, filename: "comparison" });
}
