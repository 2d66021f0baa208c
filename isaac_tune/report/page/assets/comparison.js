// Starts the page that compares several sweeps.
"use strict";

function drawBands() {
  const [traces, layout] = bandsChart();
  plot(byId("bands"), traces, layout);
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
startBands(drawBands);
drawBands();
document.body.setAttribute("aria-busy", "false");
