// Says in the header whether what is shown is current: live, paused and why, or out of date.

import { el, present } from "./dom.js";
import { moment } from "./format.js";
import { patch } from "./patch.js";
import { recall, remember } from "./position.js";

const view = document.getElementById("view");
const alerts = document.getElementById("alerts");
const badge = document.getElementById("status");
const live = document.getElementById("live");

export const status = {
  drawnAt: null, // When the data on the page was read. It is null while the page has none.
  error: null,
  configProblem: null,
  isSlow: false,
};

live.checked = recall("live") ?? true;
live.addEventListener("change", () => remember("live", live.checked));

// A refresh would change the text under a selection, and the step under a chart's cursor.
export function whyPaused() {
  if (!live.checked) return "Paused";
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(view, true)) return "Paused while text is selected";
  if (view.querySelector(".readout:not(:empty)")) return "Paused while a chart is read";
  return null;
}

function badgeOf(time) {
  const since = time ? ` · as of ${time.slice(11)}` : "";
  if (status.error) return time ? [`Out of date${since}`, "bad"] : ["", "plain"];
  if (status.isSlow) return [`Waiting for an answer${since}`, "warn"];
  const paused = whyPaused();
  return paused ? [`${paused}${since}`, "warn"] : ["", "plain"];
}

export function showStatus() {
  const time = status.drawnAt && moment(status.drawnAt);
  const [text, tone] = badgeOf(time);
  if (badge.textContent !== text) badge.textContent = text; // A screen reader speaks each change.
  badge.className = `badge ${tone}`;

  const isStale = Boolean(status.error && time);
  view.classList.toggle("stale", isStale);
  const messages = present([
    isStale ? `${status.error} What is shown is from ${time}.` : status.error,
    status.configProblem && `The last good config is in use. ${status.configProblem}`,
  ]);
  const paragraphs = messages.map((message) => el("p", {}, message));
  patch(alerts, paragraphs);
}
