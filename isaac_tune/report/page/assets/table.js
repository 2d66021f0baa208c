// The table of runs.
"use strict";

const FIRST_ROWS = 20;

const collator = new Intl.Collator("en", { numeric: true });
const listing = { column: "score", direction: null, rows: FIRST_ROWS };

/** `order` is what a column sorts by; null always comes last. */
function columns() {
  return [
    { id: "run", title: "Run", order: (run) => Number(run.id), text: (run) => run.id, node: runCell },
    { id: "outcome", title: "Outcome", order: (run) => run.outcome, text: (run) => run.outcome, node: (run) => badge(run.outcome) },
    { id: "score", title: "Score", order: (run) => run.score, text: (run) => numberText(run.score), node: scoreCell },
    ...sweep.shown.map((title, index) => ({
      id: `metric ${title}`,
      title,
      order: (run) => run.metrics[index],
      text: (run) => numberText(run.metrics[index]),
    })),
    ...(sweep.runs.some((run) => run.task) ? [{ id: "task", title: "Task", order: (run) => run.task, text: (run) => run.task }] : []),
    ...sweep.parameters.map(({ key, name }, index) => ({
      id: `parameter ${key}`,
      title: name,
      order: (run) => valueOrder(run, index),
      text: (run) => valueText(run, index),
    })),
    { id: "seed", title: "Seed", order: (run) => run.seed, text: (run) => String(run.seed ?? "") },
    { id: "role", title: "Role", order: (run) => run.role, text: (run) => run.role },
    { id: "step", title: "Step", order: (run) => run.lastStep, text: (run) => numberText(run.lastStep) },
    { id: "time", title: "Time", order: (run) => run.seconds, text: (run) => durationText(run.seconds) },
    { id: "reason", title: "Reason", order: (run) => run.reason || null, text: (run) => run.reason },
  ];
}

/** A choice sorts by what it reads as, and not by its place in the sweep file. */
function valueOrder(run, index) {
  const choice = sweep.parameters[index].choices?.[run.values[index]];
  if (choice === undefined) return run.values[index];
  return choice.trim() && Number.isFinite(Number(choice)) ? Number(choice) : choice;
}

function runCell(run) {
  const link = element("button", { className: "link" }, run.id);
  return element("span", {}, link, ...(run.isBest ? [badge("best")] : []), ...(isIneligible(run) ? [badge("ineligible")] : []));
}

function scoreCell(run) {
  return element(run.mayWin ? "b" : "span", { className: run.mayWin ? "" : "muted" }, numberText(run.score));
}

/** Numbers come before text. */
function compareValues(first, second) {
  const [isFirstText, isSecondText] = [typeof first === "string", typeof second === "string"];
  if (isFirstText !== isSecondText) return isFirstText - isSecondText;
  return isFirstText ? collator.compare(first, second) : first - second;
}

function sortedBy(column, runs) {
  // At the top, a part of a run is no match for a whole one. At the bottom, the reader looks for the worst of all.
  const isBestFirst = column.id === "score" && listing.direction === -sweep.sign;
  return runs.sort((a, b) => {
    if (isBestFirst && a.mayWin !== b.mayWin) return b.mayWin - a.mayWin;
    const [first, second] = [column.order(a), column.order(b)];
    if (first === null || second === null) return (first === null) - (second === null);
    return listing.direction * compareValues(first, second);
  });
}

/** With the words that the charts and badges have for a run. */
function matchingRuns(shown) {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return [...sweep.runs];
  const labels = (run) => [kindOf(run), run.isBest && "best configuration", run.isBestTuned && "best tuned", run.isDefaults && "defaults"];
  const textOf = (run) => [...shown.map((column) => column.text(run)), ...labels(run).filter(Boolean)].join(" ").toLowerCase();
  return sweep.runs.filter((run) => {
    const text = textOf(run);
    return words.every((word) => text.includes(word));
  });
}

function headerCell({ id, title }) {
  const onclick = () => {
    listing.direction = id === listing.column ? -listing.direction : id === "score" ? -sweep.sign : 1;
    listing.column = id;
    drawRows();
  };
  const words = title.split(/(?<=[^.][./])/).flatMap((part) => [part, element("wbr", {})]);
  const cell = element("th", { scope: "col" }, element("button", { className: "link", onclick }, ...words));
  cell.dataset.column = id;
  return cell;
}

function runRow(run, shown) {
  const cells = shown.map(({ text, node }) => element("td", { title: text(run) }, (node ?? text)(run)));
  const row = element("tr", { className: run === view.selected ? "selected" : "" }, ...cells);
  row.dataset.run = run.id;
  return row;
}

/** Those that are as they were stay, with the focus and any text that is selected in them. */
function replaceChanged(parent, nodes) {
  while (parent.children.length > nodes.length) parent.lastChild.remove();
  nodes.forEach((node, index) => {
    const old = parent.children[index];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

function drawRows() {
  const [shown, table] = [columns(), byId("runs")];
  const column = shown.find(({ id }) => id === listing.column) ?? shown[0];
  const runs = sortedBy(column, matchingRuns(shown));
  const listed = runs.slice(0, listing.rows);
  const header = table.tHead.rows[0] ?? table.tHead.insertRow();
  for (const cell of header.cells) cell.removeAttribute("aria-sort");
  replaceChanged(header, shown.map(headerCell));
  header.cells[shown.indexOf(column)].setAttribute("aria-sort", listing.direction > 0 ? "ascending" : "descending");
  replaceChanged(table.tBodies[0], listed.map((run) => runRow(run, shown)));
  byId("shown").textContent = `${listed.length} of ${runs.length} shown.`;
  byId("more").hidden = listed.length === runs.length;
}

function startTable() {
  listing.direction ??= -sweep.sign;
  byId("filter").oninput = drawRows;
  byId("more").onclick = () => {
    listing.rows *= 5;
    drawRows();
  };
  drawRows();
}
