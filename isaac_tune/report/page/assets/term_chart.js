// One reward term over training, for the tuned configuration, the defaults and the other runs.
"use strict";

function termChart(index) {
  const term = sweep.terms[index];
  const lines = (curves, tone, width, opacity) =>
    curves.map(({ run, steps, values }) => ({
      x: steps,
      y: values,
      mode: "lines",
      opacity,
      line: { color: colour(tone), width, dash: tone !== "selected" && isIneligible(runsById.get(run)) ? "dot" : "solid" },
      customdata: steps.map(() => run),
      hovertemplate: `Run ${plain(run)}: %{y:.4~g} at step %{x}<extra></extra>`,
    }));
  const sides = [...term.defaults, ...term.tuned];
  const selected = [...sides, ...term.others].filter(({ run }) => run === view.selected?.id);
  const traces = [
    ...lines(term.others, "stopped", 1, 0.35),
    ...lines(term.defaults, "defaults", 1.8, 1),
    ...lines(term.tuned, "best", 1.8, 1),
    ...lines(selected, "selected", 3, 1),
  ];
  // An untrained policy's penalties may be far larger than any that matter, so the first points do not set the scale.
  const later = [...sides, ...selected].flatMap(({ values }) => values.slice(Math.floor(values.length / 5))).filter((value) => value !== null);
  const shown = [0, ...later, ...limitValues(term.metric)];
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const range = high > low ? [1.3 * low - 0.02 * high, 1.3 * high - 0.02 * low] : null;
  return [traces, { xaxis: axis("step", { exponentformat: "SI" }), yaxis: axis("", limitedTo(range)), shapes: limitShapes(term.metric) }];
}
