// Shows the page that the address's fragment names, and keeps it up to date.

import { address, currentRoute } from "./address.js";
import { fetchData } from "./api.js";
import { approvals } from "./approvals.js";
import { call } from "./call.js";
import { calls } from "./calls.js";
import { canaries } from "./canaries.js";
import { empty, present } from "./dom.js";
import { fillFilters, showFilters } from "./filters.js";
import { overview } from "./overview.js";
import { patch } from "./patch.js";
import { restorePosition, savePosition, showFirstRow, visitId } from "./position.js";
import { skills } from "./skills.js";
import { showStatus, status, whyPaused } from "./status.js";

const PAGES = { overview, skills, calls, call, canaries, approvals };
const REFRESH_MS = 2000;
const SLOW_MS = 5000;
// The wait is at least this many times what the last answer took, so that a long log is not read without pause.
const WAIT_FACTOR = 10;

const view = document.getElementById("view");
const heading = document.querySelector("h1");
let shown = null; // The page's `name`, its `query`, and its `visit` in the tab's history.
let afterFirstDraw = null; // Set from a change of address until the new data is drawn.
let request, timer;
let wasPaused = false;

async function fetchNotingSlowness(name, query, signal) {
  const slowTimer = setTimeout(() => {
    status.isSlow = true;
    showStatus();
  }, SLOW_MS);
  const data = await fetchData(name, query, signal);
  clearTimeout(slowTimer);
  if (!signal.aborted) status.isSlow = false;
  return data;
}

function draw(data) {
  if (!data.error) {
    patch(view, present([PAGES[shown.name].draw(data, shown.query)]));
    status.drawnAt = Date.now();
    afterFirstDraw?.();
    afterFirstDraw = null;
  } else if (afterFirstDraw) {
    view.replaceChildren(); // What it holds belongs to another address.
    status.drawnAt = null;
  }
  view.removeAttribute("aria-busy");
}

// A page that has just been opened is drawn once, even while Live is off.
const mustNotDraw = () => !afterFirstDraw && whyPaused() !== null;

// While the page is paused, this only asks whether the dashboard is still there.
async function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (document.hidden && !afterFirstDraw) return;
  request = new AbortController();
  const { signal } = request;
  const isPing = mustNotDraw();
  const began = performance.now();
  const data = await fetchNotingSlowness(isPing ? "ping" : shown.name, shown.query, signal);
  if (signal.aborted) return;

  // A failure can be slow too, and is no reason to be late with the news that it is over.
  const wait = data.error ? 0 : WAIT_FACTOR * (performance.now() - began);
  timer = setTimeout(refresh, Math.max(REFRESH_MS, wait));
  status.error = data.error;
  status.configProblem = data.config_problem;
  if (!isPing && !mustNotDraw()) draw(data);
  showStatus();
}

function notePause() {
  const isPaused = whyPaused() !== null;
  showStatus();
  if (wasPaused && !isPaused) refresh();
  wasPaused = isPaused;
}

function showPage(name) {
  const page = PAGES[name];
  document.title = `${page.title} · skillrack`;
  heading.textContent = page.title;
  showFilters(page.filters);
  view.replaceChildren(empty("Reading…"));
  status.drawnAt = null;
  if (shown) heading.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showTabs(name) {
  for (const tab of document.querySelectorAll("header nav a")) {
    const [target] = tab.hash.slice(1).split("?");
    tab.href = address(target);
    tab.ariaCurrent = target === (PAGES[name].tab ?? name) ? "page" : null;
  }
}

function leave() {
  if (shown && !afterFirstDraw) savePosition(shown.visit);
}

function navigate() {
  leave();
  const { name: asked, query } = currentRoute();
  const name = Object.hasOwn(PAGES, asked) ? asked : "overview";
  const isSamePage = name === shown?.name;
  const isFromPager = isSamePage && document.activeElement?.closest(".pages");
  if (!isSamePage) showPage(name);
  showTabs(name);
  fillFilters(query);

  shown = { name, query, visit: visitId() };
  afterFirstDraw = () => {
    if (!restorePosition(shown.visit) && isFromPager) showFirstRow();
  };
  view.setAttribute("aria-busy", "true");
  refresh();
}

addEventListener("hashchange", navigate);
addEventListener("decided", refresh);
addEventListener("pagehide", leave);
document.addEventListener("visibilitychange", refresh);
for (const event of ["selectionchange", "change", "pointermove", "pointerout", "keyup", "focusout"]) {
  document.addEventListener(event, notePause);
}
navigate();
