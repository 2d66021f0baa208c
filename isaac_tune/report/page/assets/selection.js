// The selected run's details, in a panel at the foot of the window, so that the page stays where it is.
"use strict";

let placeToReturnTo = null;

function goToCurveOrBack() {
  if (placeToReturnTo === null) {
    placeToReturnTo = scrollY;
    byId("curves").scrollIntoView();
  } else {
    scrollTo(0, placeToReturnTo);
    placeToReturnTo = null;
  }
  drawSelection();
}

function factsOf(run) {
  return [
    ["score", numberText(run.score)],
    ...sweep.shown.map((name, index) => [name, numberText(run.metrics[index])]),
    ["task", run.task],
    ["reason", run.reason],
    ...sweep.parameters.map(({ name }, index) => [name, valueText(run, index, String)]).filter((_, index) => !isInactive(run, index)),
    ["run", `${run.role}${run.seed === null ? "" : `, seed ${run.seed}`}, ${durationText(run.seconds)}`],
    ["used", run.usage],
    ["output", `runs/${run.id}/output.log`],
  ].filter(([, text]) => text);
}

function drawSelection() {
  const [run, panel] = [view.selected, byId("selection")];
  panel.hidden = !run;
  if (!run) {
    placeToReturnTo = null;
    return;
  }
  const travel = element("button", { id: "travel", onclick: goToCurveOrBack }, placeToReturnTo === null ? "Its curve" : "Back");
  const clear = element("button", { id: "clear", onclick: () => selectRun(null) }, "Close");
  const facts = factsOf(run).flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  const absent = absences(run).map(([title, reason]) => element("div", {}, `Not in “${title}”: ${reason}.`));
  replaceChanged(panel, [
    element("div", { className: "title" }, element("h3", {}, `Run ${run.id}`), badge(run.outcome), element("span", {}, travel, " ", clear)),
    ...(absent.length ? [element("div", { className: "absent muted small" }, ...absent)] : []),
    element("dl", {}, ...facts),
    ...(run.lastLines ? [element("pre", {}, run.lastLines)] : []),
  ]);
}
