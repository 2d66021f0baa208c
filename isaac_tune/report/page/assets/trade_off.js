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

/** The configurations that have both of the chosen metrics. Each has its best run, and the ids of all of its runs. */
function tradeOffPoints() {
  const [across, up] = [tradeOffAxis("x"), tradeOffAxis("y")];
  return sweep.tradeOff.points
    .map(({ run, runs, values }) => ({ run: runsById.get(run), runs, x: values[across.index], y: values[up.index] }))
    .filter(({ x, y }) => x !== null && y !== null);
}

function tradeOffChart() {
  const [across, up, points] = [tradeOffAxis("x"), tradeOffAxis("y"), tradeOffPoints()];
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
  const front = across.sign && up.sign ? paretoFront(eligible, across.sign, up.sign) : [];
  const line = { color: colour("best"), width: 1.5, shape: across.sign < 0 ? "hv" : "vh" };
  const traces = [
    trace("configuration", eligible, { color: colour("completed"), size: 8, opacity: 0.7 }),
    trace("cannot win", points.filter(({ run }) => !run.mayWin), ineligibleMark()),
    trace("Pareto front", front, { color: colour("best"), size: 10 }, { mode: "lines+markers", line }),
    trace("defaults", points.filter(({ run }) => run.isDefaults), { symbol: "square-open", size: 15, color: colour("defaults"), line: { width: 2 } }),
    trace("winner", points.filter(({ run }) => run.isBest), { ...bestStar(), size: 18 }),
    trace("selected", points.filter(({ runs }) => runs.includes(view.selected?.id)), { ...selectionRing(), size: 24 }, { showlegend: false }),
  ];
  const nameOf = ({ index }) => sweep.tradeOff.axes[index].name;
  const title = (chosen) => nameOf(chosen).replace(/^training_time$/, "training time (s)");
  const rangeOf = (side, chosen) => {
    const winners = points.filter(({ run }) => run.isBest).map((point) => point[side]);
    return rangeAround(points.map((point) => [point[side], point[side]]), [...winners, ...limitValues(nameOf(chosen))]);
  };
  const [xRange, yRange] = [rangeOf("x", across), rangeOf("y", up)];
  const shapes = [...limitShapes(nameOf(across), "x"), ...limitShapes(nameOf(up), "y")];
  const [xaxis, yaxis] = [axis(title(across), limitedTo(xRange)), axis(title(up), limitedTo(yRange))];
  const drawn = traces.map((each) => pinned(pinned(each, xRange, "x"), yRange));
  return [drawn, { showlegend: true, xaxis, yaxis, shapes, uirevision: `${title(across)} ${title(up)}` }];
}

function startTradeOff(redraw) {
  for (const [side, first] of [["x", 1], ["y", 0]]) {
    const [metric, sign] = [byId(`${side}-metric`), byId(`${side}-sign`)];
    const takeUsualSign = () => (sign.value = String(sweep.tradeOff.axes[metric.selectedIndex].sign));
    const isFirst = !metric.options.length;
    fillSelect(metric, sweep.tradeOff.axes.map(({ name }) => name));
    if (isFirst) metric.selectedIndex = first;
    if (isFirst || sign.value === "0") takeUsualSign();
    metric.onchange = () => {
      takeUsualSign();
      redraw();
    };
    sign.onchange = redraw;
  }
}
