// What every page needs to draw a chart.
"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Plotly reads tags and entities in every label, and TeX between dollar signs. */
const plain = (text) => text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** A key or a tag says the most in its last part. */
const clippedFront = (text, width) => (text.length > width ? `…${text.slice(1 - width)}` : text);

const isNarrow = () => document.documentElement.clientWidth <= 600;

/** It keeps the reader's choice, and leaves alone a list that may be open. */
function fillSelect(select, names) {
  const [chosen, current] = [select.value, [...select.options].map((option) => option.value)];
  if (JSON.stringify(names) === JSON.stringify(current)) return;
  select.replaceChildren(...names.map((name) => element("option", { value: name }, name)));
  if (names.includes(chosen)) select.value = chosen;
}

function axis(title, more = {}) {
  const text = plain(clippedFront(title, isNarrow() ? 36 : 44));
  return { title: { text, standoff: 8 }, gridcolor: colour("line"), zeroline: false, automargin: true, exponentformat: "e", ...more };
}

function timeUnit(seconds) {
  if (seconds < 100) return { name: "s", seconds: 1 };
  return seconds < 6000 ? { name: "min", seconds: 60 } : { name: "h", seconds: 3600 };
}

/** A zoom is kept in the axis's own numbers, so the unit stays as it is until the reader zooms out. */
function timeUnitOf(chartId, seconds) {
  const node = byId(chartId);
  const isZoomed = node.layout?.xaxis?.autorange === false;
  if (!isZoomed || !node.timeUnit) node.timeUnit = timeUnit(seconds);
  return node.timeUnit;
}

/** Plotly remembers what the reader hid by a trace's uid, or else by its place, which shifts as traces come and go. */
function withUids(traces) {
  const uses = new Map();
  return traces.map(({ identity, ...trace }) => {
    const name = identity ?? trace.name ?? "";
    uses.set(name, (uses.get(name) ?? 0) + 1);
    const letters = [...name].map((letter) => letter.codePointAt(0).toString(36)); // a uid becomes a CSS class
    return { ...trace, uid: `t${letters.join("-")}_${uses.get(name)}` };
  });
}

function baseLayout() {
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("muted") },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yref: "container", yanchor: "top" },
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("muted"), font: { color: colour("text") }, align: "left" },
    uirevision: "keep the zoom",
  };
}

function plot(node, traces, { height, ...layout }) {
  const isResized = height && node.on && node.style.height !== `${height}px`;
  if (height) node.style.height = `${height}px`;
  if (isResized) Plotly.Plots.resize(node);
  Plotly.react(node, withUids(traces), { ...baseLayout(), ...layout }, { displayModeBar: false, responsive: true });
}

// Plotly would take a swipe for a zoom. If it never hears of the touch, the page scrolls, and a tap arrives as a click.
addEventListener("touchstart", (event) => event.target.closest(".chart") && event.stopPropagation(), { capture: true });
