// The table of runs, and the details of the selected one.
"use strict";

const FIRST_ROWS = 20;

/** `order` is what a column sorts by; null always comes last. */
const COLUMNS = [
  { title: "Run", order: (run) => Number(run.id), text: (run) => run.id, node: runCell },
  { title: "Outcome", order: (run) => run.outcome, text: (run) => run.outcome, node: (run) => badge(run.outcome) },
  { title: "Score", order: (run) => run.score, text: (run) => numberText(run.score), node: scoreCell, isScore: true },
  ...sweep.shown.map((title, index) => ({
    title,
    order: (run) => run.metrics[index],
    text: (run) => numberText(run.metrics[index]),
  })),
  ...(sweep.runs.some((run) => run.task) ? [{ title: "Task", order: (run) => run.task, text: (run) => run.task }] : []),
  ...sweep.parameters.map(({ name }, index) => ({
    title: name,
    order: (run) => run.values[index],
    text: (run) => valueText(run, index),
  })),
  { title: "Seed", order: (run) => run.seed, text: (run) => String(run.seed ?? "") },
  { title: "Role", order: (run) => run.role, text: (run) => run.role },
  { title: "Step", order: (run) => run.lastStep, text: (run) => numberText(run.lastStep) },
  { title: "Time", order: (run) => run.seconds, text: (run) => durationText(run.seconds) },
  { title: "Reason", order: (run) => run.reason || null, text: (run) => run.reason },
];

const listing = { column: COLUMNS.find((column) => column.isScore), direction: -sweep.sign, rows: FIRST_ROWS };

function runCell(run) {
  const link = element("button", { className: "link" }, run.id);
  return element("span", {}, link, ...(run.isBest ? [badge("best")] : []));
}

function scoreCell(run) {
  return element(run.mayWin ? "b" : "span", { className: run.mayWin ? "" : "muted" }, numberText(run.score));
}

function compareRuns(a, b) {
  const { column, direction } = listing;
  if (column.isScore && a.mayWin !== b.mayWin) return b.mayWin - a.mayWin; // a part of a run is no match for a whole one
  const [first, second] = [column.order(a), column.order(b)];
  if (first === null || second === null) return (first === null) - (second === null);
  return direction * ((first > second) - (first < second));
}

function matchingRuns() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (run) => (run.text ??= COLUMNS.map((column) => column.text(run)).join(" ").toLowerCase());
  return sweep.runs.filter((run) => words.every((word) => textOf(run).includes(word)));
}

function headerCell(column) {
  const onclick = () => {
    listing.direction = column === listing.column ? -listing.direction : column.isScore ? -sweep.sign : 1;
    listing.column = column;
    drawRows();
  };
  return (column.header = element("th", { scope: "col" }, element("button", { className: "link", onclick }, column.title)));
}

function runRow(run) {
  const cells = COLUMNS.map(({ text, node }) => element("td", { title: text(run) }, (node ?? text)(run)));
  const row = element("tr", { className: run === view.selected ? "selected" : "" }, ...cells);
  row.dataset.run = run.id;
  return row;
}

function drawRows() {
  const runs = matchingRuns().sort(compareRuns);
  const shown = runs.slice(0, listing.rows);
  for (const { header } of COLUMNS) header.removeAttribute("aria-sort");
  listing.column.header.setAttribute("aria-sort", listing.direction > 0 ? "ascending" : "descending");
  byId("runs").tBodies[0].replaceChildren(...shown.map(runRow));
  byId("shown").textContent = `${shown.length} of ${runs.length} shown.`;
  byId("more").hidden = shown.length === runs.length;
}

function drawSelection() {
  const [run, panel] = [view.selected, byId("selection")];
  panel.hidden = !run;
  if (!run) return;
  const facts = [
    ["score", numberText(run.score)],
    ...sweep.shown.map((name, index) => [name, numberText(run.metrics[index])]),
    ["task", run.task],
    ["reason", run.reason],
    ...sweep.parameters.map(({ key }, index) => [key, valueText(run, index, String)]).filter((_, index) => !isInactive(run, index)),
    ["run", `${run.role}${run.seed === null ? "" : `, seed ${run.seed}`}, ${durationText(run.seconds)}`],
    ["used", run.usage],
    ["output", `runs/${run.id}/output.log`],
  ].filter(([, text]) => text);
  const clear = element("button", { onclick: () => selectRun(null) }, "Clear");
  panel.replaceChildren(
    element("div", { className: "title" }, element("h3", {}, `Run ${run.id}`), badge(run.outcome), clear),
    element("dl", {}, ...facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)])),
  );
}

function startTable() {
  byId("runs").tHead.append(element("tr", {}, ...COLUMNS.map(headerCell)));
  byId("filter").oninput = drawRows;
  byId("more").onclick = () => {
    listing.rows *= 5;
    drawRows();
  };
  document.addEventListener("run-selected", drawRows);
  document.addEventListener("run-selected", drawSelection);
  drawRows();
}
