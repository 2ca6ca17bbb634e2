// The boxes above a page. What they hold is kept in the address.

import { changedAddress } from "./address.js";
import { el } from "./dom.js";

const TYPING_MS = 250;
const PERIODS = [
  ["5m", "Last 5 minutes"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
];

const bar = document.getElementById("filters");
let typing = null;
let changes = {};

// A filter has a `key` in the address. With `options` it is a list, which shows `initial` until something is chosen.
export const periodFilter = (initial) => ({ key: "period", label: "Period", options: PERIODS, initial });

export const skillFilter = { key: "skill", label: "Skill", hint: "Name or title" };

export const principalFilter = { key: "principal", label: "Principal", hint: "Name or @local" };

function field({ key, label, options, hint, initial = "" }) {
  const attributes = { id: `filter-${key}`, name: key, "data-initial": initial };
  const input = options
    ? el("select", attributes, options.map(([value, text]) => el("option", { value }, text)))
    : el("input", { ...attributes, type: "search", placeholder: hint, autocomplete: "off", spellcheck: "false" });
  return el("div", {}, el("label", { for: input.id }, label), input);
}

export function showFilters(filters) {
  clearTimeout(typing);
  changes = {};
  bar.replaceChildren(...filters.map(field));
}

export function fillFilters(query) {
  for (const input of bar.querySelectorAll("[name]")) {
    const value = query[input.name] ?? input.dataset.initial;
    // What is being typed is newer than the address.
    if (!(input.name in changes) && input.value !== value) input.value = value;
  }
}

function apply() {
  location.replace(changedAddress(changes));
  changes = {};
}

function noteChange(event) {
  changes[event.target.name] = event.target.value;
  clearTimeout(typing);
  // An input method holds Latin letters in the box until a Chinese word is picked.
  if (!event.isComposing) typing = setTimeout(apply, event.target.matches("select") ? 0 : TYPING_MS);
}

bar.addEventListener("input", noteChange);
bar.addEventListener("compositionend", noteChange);
