// One run that blew up must not flatten all the others.
"use strict";

const OUTLIER_GAP = 10; // times the span of the rest
const MOST_OUTLIERS = 1 / 3;

/** The range that holds all but the outliers, or null if there are none. Each extent is one run's lowest and highest value. */
function usualRange(extents, kept = []) {
  const ascending = (numbers) => numbers.sort((a, b) => a - b);
  const [lows, highs] = [ascending(extents.map(([low]) => low)), ascending(extents.map(([, high]) => high)).reverse()];
  const most = Math.floor(extents.length * MOST_OUTLIERS);
  if (!most) return null;
  const [coreLow, coreHigh] = [Math.min(lows[most], ...kept), Math.max(highs[most], ...kept)];
  let [low, high] = [coreLow, coreHigh];
  const reach = () => OUTLIER_GAP * (high - low || Math.abs(high) || 1);
  for (let index = most - 1; index >= 0; index--) {
    if (low - lows[index] <= reach()) low = Math.min(low, lows[index]);
    if (highs[index] - high <= reach()) high = Math.max(high, highs[index]);
  }
  if (low <= lows[0] && high >= highs[0]) return null;
  const margin = reach() / OUTLIER_GAP / 12;
  return [low - margin, high + margin];
}

/** As `usualRange`, but also where there are no outliers. Null only without a value. */
function rangeAround(extents, kept = []) {
  const values = [...extents.flat(), ...kept];
  if (!values.length) return null;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low || Math.abs(high) || 1) / 8;
  return usualRange(extents, kept) ?? [low - margin, high + margin];
}

function extentOf(values) {
  const known = values.filter((value) => value !== null);
  return known.length ? [[Math.min(...known), Math.max(...known)]] : [];
}

/** As an automatic range with limits, because a new fixed range would undo the reader's zoom. */
const limitedTo = (range) => (range ? { autorangeoptions: { minallowed: range[0], maxallowed: range[1] } } : {});

/** Draws the points that lie outside of the range as triangles at its edge. */
function pinned(trace, range, side = "y") {
  if (!range || trace.mode !== "markers" || trace.yaxis) return trace;
  const inset = (range[1] - range[0]) / 30;
  const [below, above] = side === "y" ? ["triangle-down", "triangle-up"] : ["triangle-left", "triangle-right"];
  const symbols = [trace.marker.symbol ?? "circle"].flat();
  const isRing = trace.marker.size >= 15;
  const symbolOf = (value, at) => (!isRing && ((value < range[0] && below) || (value > range[1] && above))) || symbols[at % symbols.length];
  const placeOf = (value) => (value < range[0] ? range[0] + inset : value > range[1] ? range[1] - inset : value);
  return { ...trace, [side]: trace[side].map(placeOf), marker: { ...trace.marker, symbol: trace[side].map(symbolOf) } };
}
