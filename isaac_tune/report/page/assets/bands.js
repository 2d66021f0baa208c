// Mean learning curves with their 95% bands, on the screen and as a figure to download.
"use strict";

// Okabe and Ito's colours, which stay apart for colour-blind readers. The dashes do the same in print.
const BAND_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c8c8c", "#b5a900"];
const BAND_DASHES = ["solid", "dash", "dot", "dashdot"];

let bands = null;

function bandsChart(longestName = isNarrow() ? 30 : 60) {
  const shortened = (name) => (name.length > longestName ? `${name.slice(0, longestName - 11)}…${name.slice(-10)}` : name);
  const [against, task] = [byId("bands-axis").value, byId("bands-task").value];
  const rows = bands.rows.filter((row) => row.task === task);
  const longest = Math.max(0, ...rows.map((row) => row[against]?.x.at(-1) ?? 0));
  const unit = against === "seconds" ? timeUnit(longest) : { seconds: 1 };
  const [areas, lines] = [[], []];
  rows.forEach(({ name, n, [against]: band }, index) => {
    if (!band) return;
    const [x, color] = [band.x.map((value) => value / unit.seconds), BAND_COLOURS[index]];
    const edge = (side) => band.mean.map((mean, at) => mean + side * band.margin[at]);
    const outline = { x: [...x, ...[...x].reverse()], y: [...edge(1), ...edge(-1).reverse()] };
    const shared = { legendgroup: String(index), mode: x.length > 1 ? "lines" : "markers" };
    areas.push({ ...shared, ...outline, fill: "toself", fillcolor: `${color}2e`, line: { width: 0, color }, showlegend: false, hoverinfo: "skip" });
    const line = { color, width: 2, dash: BAND_DASHES[index % BAND_DASHES.length] };
    lines.push({ ...shared, x, y: band.mean, name: plain(`${shortened(name)} (n = ${n})`), line, hovertemplate: `${plain(name).replaceAll("%", "&#37;")}: %{y:.4~g}<extra></extra>` });
  });
  const xaxis = axis(against === "seconds" ? `training time (${unit.name})` : "step", { exponentformat: "SI" });
  const legend = { ...baseLayout().legend, traceorder: "normal" };
  const means = lines.map((line) => line.y);
  const range = usualRange(means.flatMap(extentOf), extentOf(means[0]?.slice(-1) ?? []).flat());
  const yaxis = axis(rows[0]?.metric ?? bands.metric, limitedTo(range));
  const height = 380 + (isNarrow() ? 22 : 10) * lines.length;
  const step = against === "steps" ? rows[0]?.common_step : undefined;
  const upright = { type: "line", x0: step, x1: step, yref: "paper", y0: 0, y1: 1, line: { color: "#8c8c8c", width: 1 } };
  const shapes = step === undefined ? [] : [upright];
  return [[...areas, ...lines], { showlegend: true, legend, shapes, xaxis, yaxis, height, uirevision: against + task }];
}

/** Black on white, whatever the page's theme. */
function paperFigure() {
  const [data, { xaxis, yaxis, legend }] = bandsChart(60);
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
