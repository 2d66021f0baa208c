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

function axis(title, more = {}) {
  const text = plain(title);
  return { title: { text, standoff: 8 }, gridcolor: colour("line"), zeroline: false, automargin: true, exponentformat: "e", ...more };
}

function timeUnit(seconds) {
  if (seconds < 100) return { name: "s", seconds: 1 };
  return seconds < 6000 ? { name: "min", seconds: 60 } : { name: "h", seconds: 3600 };
}

function baseLayout() {
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("muted") },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("muted"), font: { color: colour("text") }, align: "left" },
    uirevision: "keep the zoom",
  };
}
