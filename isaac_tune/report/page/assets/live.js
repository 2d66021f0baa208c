// Under `isaac-tune watch`: asks for the parts that have changed, and puts them in place.
"use strict";

const SECONDS_BETWEEN_UPDATES = 2;
const SECONDS_FOR_AN_ANSWER = 60;
const HOLDS_A_CHOICE = ".chart, video, input, select, #runs";

const main = document.querySelector("main");
const sectionNames = Object.keys(embedded.sections);
const sections = new Map(sectionNames.filter((name) => embedded.sections[name]).map((name, index) => [name, main.children[index]]));
const connection = { version: embedded.version, lastAnswer: new Date(), isMouseDown: false };

/** The new words around the old charts and controls, which hold the reader's zoom and choices. */
function keepChoices(old, fresh) {
  for (const node of old.querySelectorAll(HOLDS_A_CHOICE)) {
    const place = fresh?.querySelector(`#${node.id}`);
    const wasPlaying = node.paused === false;
    if (place) place.replaceWith(node);
    if (place && wasPlaying) node.play().catch(() => {}); // moving it has paused it
    if (!place && node.on) Plotly.purge(node);
  }
  for (const details of old.querySelectorAll("details")) fresh?.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
}

function replaceSection(name, html) {
  const [old, fresh] = [sections.get(name), element("template", { innerHTML: html }).content.firstElementChild];
  const next = sectionNames.slice(sectionNames.indexOf(name) + 1).find((later) => sections.has(later));
  if (fresh) main.insertBefore(fresh, old ?? sections.get(next) ?? null);
  if (old) keepChoices(old, fresh);
  old?.remove();
  if (fresh) sections.set(name, fresh);
  else sections.delete(name);
}

/** A browser may not keep its own place when the section that it anchors on is replaced. */
function holdingStill(change) {
  const topOf = (name) => sections.get(name)?.getBoundingClientRect().top;
  const anchor = scrollY && sectionNames.find((name) => sections.get(name)?.getBoundingClientRect().bottom > 0);
  const [before, focused] = [topOf(anchor), document.activeElement];
  change();
  if (anchor && sections.has(anchor)) scrollBy(0, topOf(anchor) - before);
  if (focused.isConnected) focused.focus({ preventScroll: true });
}

function takeUpdate({ version, isWhole, parts }) {
  connection.version = version;
  if (!Object.keys(parts).length) return;
  if (isWhole) runsById.clear();
  takeData(parts);
  holdingStill(() => {
    for (const name of sectionNames) {
      if (`section/${name}` in parts) replaceSection(name, parts[`section/${name}`]);
    }
    showSweep();
  });
  document.title = `${main.querySelector("h1").textContent}: sweep report`;
}

async function fetchUpdate() {
  const answer = await fetch(`update?since=${connection.version}`, { signal: AbortSignal.timeout(1000 * SECONDS_FOR_AN_ANSWER) });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

async function keepUpdating() {
  try {
    if (document.hidden) return;
    const update = await fetchUpdate().catch((error) => {
      const cause = error.name === "Error" ? error.message : "Is isaac-tune watch still running, and its tunnel?";
      byId("connection").textContent = `No update since ${connection.lastAnswer.toLocaleTimeString()}. ${cause}`;
    });
    byId("connection").hidden = Boolean(update);
    if (!update) return;
    connection.lastAnswer = new Date();
    if (!connection.isMouseDown) takeUpdate(update); // it would break off a drag; the next one holds these changes too
  } finally {
    setTimeout(keepUpdating, 1000 * SECONDS_BETWEEN_UPDATES);
  }
}

for (const kind of ["mousedown", "mousemove", "mouseup"]) {
  addEventListener(kind, ({ buttons }) => (connection.isMouseDown = buttons > 0), { capture: true });
}
setTimeout(keepUpdating, 1000 * SECONDS_BETWEEN_UPDATES);
