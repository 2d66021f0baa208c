// Any two metrics against each other, with the Pareto front.
"use strict";

const tradeOffAxis = (side) => ({ index: byId(`${side}-metric`).selectedIndex, sign: Number(byId(`${side}-sign`).value) });

/** The points that no other beats on one axis without losing on the other, in the order of x. */
function paretoFront(points, xSign, ySign) {
  const bestFirst = [...points].sort((a, b) => xSign * (b.x - a.x) || ySign * (b.y - a.y));
  const front = [];
  for (const point of bestFirst) {
    const last = front.at(-1);
    if (!last || ySign * (point.y - last.y) > 0 || (point.x === last.x && point.y === last.y)) front.push(point);
  }
  return front.sort((a, b) => a.x - b.x);
}

function tradeOffChart() {
  const [across, up] = [tradeOffAxis("x"), tradeOffAxis("y")];
  const points = sweep.tradeOff.points
    .map(({ run, values }) => ({ run: runsById.get(run), x: values[across.index], y: values[up.index] }))
    .filter(({ x, y }) => x !== null && y !== null);
  const trace = (name, members, marker, more = {}) => ({
    name,
    mode: "markers",
    x: members.map(({ x }) => x),
    y: members.map(({ y }) => y),
    marker,
    ...aboutRuns(members.map(({ run }) => run)),
    ...more,
  });
  const eligible = points.filter(({ run }) => run.mayWin);
  const line = { color: colour("best"), width: 1.5, shape: across.sign < 0 ? "hv" : "vh" };
  const traces = [
    trace("configuration", eligible, { color: colour("completed"), size: 8, opacity: 0.7 }),
    trace("cannot win", points.filter(({ run }) => !run.mayWin), ineligibleMark()),
    trace("Pareto front", paretoFront(eligible, across.sign, up.sign), { color: colour("best"), size: 10 }, { mode: "lines+markers", line }),
    trace("defaults", points.filter(({ run }) => run.isDefaults), { symbol: "square-open", size: 15, color: colour("defaults"), line: { width: 2 } }),
    trace("selected", points.filter(({ run }) => run === view.selected), selectionRing(), { showlegend: false }),
  ];
  const title = ({ index }) => sweep.tradeOff.axes[index].name.replace(/^training_time$/, "training time (s)");
  const rangeOf = (side) => usualRange(points.map((point) => [point[side], point[side]]), points.filter(({ run }) => run.isBest).map((point) => point[side]));
  const [xRange, yRange] = [rangeOf("x"), rangeOf("y")];
  const [xaxis, yaxis] = [axis(title(across), limitedTo(xRange)), axis(title(up), limitedTo(yRange))];
  const drawn = traces.map((each) => pinned(pinned(each, xRange, "x"), yRange));
  return [drawn, { showlegend: true, xaxis, yaxis, uirevision: `${title(across)} ${title(up)}` }];
}

function startTradeOff(redraw) {
  for (const [side, first] of [["x", 1], ["y", 0]]) {
    const [metric, sign] = [byId(`${side}-metric`), byId(`${side}-sign`)];
    const takeUsualSign = () => (sign.value = String(sweep.tradeOff.axes[metric.selectedIndex].sign));
    const isFirst = !metric.options.length;
    fillSelect(metric, sweep.tradeOff.axes.map(({ name }) => name));
    if (isFirst) {
      metric.selectedIndex = first;
      takeUsualSign();
    }
    metric.onchange = () => {
      takeUsualSign();
      redraw();
    };
    sign.onchange = redraw;
  }
}
