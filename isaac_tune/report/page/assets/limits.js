// The bounds' limits, as lines on any axis that shows what they bound.
"use strict";

const limitsOn = (name) => sweep.limits.filter((each) => each.name === name);
const limitValues = (name) => limitsOn(name).map(({ limit }) => limit);

/** Each label stands on the side that is allowed. */
function limitShapes(name, side = "y") {
  return limitsOn(name).map(({ limit, isUpper, text }) => {
    const isLevel = side === "y";
    const place = isLevel ? { xref: "paper", x0: 0, x1: 1, y0: limit, y1: limit } : { yref: "paper", y0: 0, y1: 1, x0: limit, x1: limit };
    const anchor = isLevel
      ? { textposition: "start", xanchor: "left", yanchor: isUpper ? "top" : "bottom" }
      : { textposition: "end", textangle: 0, xanchor: isUpper ? "right" : "left", yanchor: "top" };
    const label = { text, font: { size: 11, color: colour("failed") }, ...anchor };
    return { type: "line", ...place, line: { color: colour("failed"), width: 1.5 }, label };
  });
}
