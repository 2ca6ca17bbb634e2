// Shows the page that the address's fragment names, and keeps it up to date.

import { call } from "./call.js";
import { calls } from "./calls.js";
import { canaries } from "./canaries.js";
import { address, el, empty, present } from "./dom.js";
import { overview } from "./overview.js";
import { skills } from "./skills.js";

const PAGES = { overview, skills, calls, call, canaries };
const REFRESH_MS = 2000;
const TYPING_MS = 250;
// The wait is at least this many times what the last answer took, so that a long log is not read without pause.
const REST = 10;

const [view, alerts, filters, live] = ["view", "alerts", "filters", "live"].map((id) => document.getElementById(id));
const heading = document.querySelector("h1");
let shownPage, drawn, request, timer, typing;

function route() {
  const [, name, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const query = Object.fromEntries(new URLSearchParams(search));
  return { name: Object.hasOwn(PAGES, name) ? name : "overview", query };
}

function applyFilters() {
  const { name, query } = route();
  const given = [...filters.querySelectorAll("[name]")].map((field) => [field.name, field.value]);
  location.replace(address(name, { ...query, before: null, ...Object.fromEntries(given) }));
}

function field({ key, label, options }) {
  const input = options
    ? el("select", { name: key }, Object.entries(options).map(([value, text]) => el("option", { value }, text)))
    : el("input", { name: key, type: "search", autocomplete: "off", spellcheck: "false" });
  input.id = `filter-${key}`;
  return el("div", {}, el("label", { for: input.id }, label), input);
}

// A redraw keeps the focus and what is unfolded.
function redraw(nodes) {
  const keyOf = (node) => `${node.tagName} ${node.dataset.key ?? node.getAttribute("href")}`;
  const keyed = () => [...view.querySelectorAll("[data-key], a")];
  const focused = view.contains(document.activeElement) && keyOf(document.activeElement);
  const twin = keyed().filter((node) => keyOf(node) === focused).indexOf(document.activeElement);
  const unfolded = new Map([...view.querySelectorAll("details")].map((node) => [keyOf(node), node.open]));
  view.replaceChildren(...present([nodes]));
  for (const node of view.querySelectorAll("details")) node.open = unfolded.get(keyOf(node)) ?? node.open;
  const same = keyed().filter((node) => keyOf(node) === focused);
  (same[twin] ?? same[0])?.focus({ preventScroll: true });
}

function warn(...texts) {
  const told = present(texts);
  if (told.join("") !== alerts.textContent) alerts.replaceChildren(...told.map((text) => el("p", {}, text)));
}

async function answer(name, query, signal) {
  try {
    const response = await fetch(`api/${name}?${new URLSearchParams(query)}`, { signal });
    const text = await response.text();
    return response.headers.get("Content-Type") === "application/json" ? text : JSON.stringify({ error: text });
  } catch {
    return JSON.stringify({ error: "The dashboard does not answer. Run `skillrack dashboard` again." });
  }
}

async function load() {
  clearTimeout(timer);
  request?.abort();
  const { signal } = (request = new AbortController());
  const { name, query } = route();
  const began = performance.now();
  const text = await answer(name, query, signal);
  if (signal.aborted) return;
  timer = setTimeout(refresh, Math.max(REFRESH_MS, REST * (performance.now() - began)));
  const data = JSON.parse(text);
  warn(data.error, data.config_problem && `The last good config is in use. ${data.config_problem}`);
  if (data.error) {
    if (!drawn) redraw([]);
  } else if (text !== drawn) {
    redraw(PAGES[name].draw(data, query));
    drawn = text;
  }
  view.removeAttribute("aria-busy");
}

function refresh() {
  const isReading = !getSelection().isCollapsed || view.querySelector(".readout:not(:empty)");
  if (live.checked && !document.hidden && !isReading) load();
  else timer = setTimeout(refresh, REFRESH_MS);
}

function navigate() {
  const { name, query } = route();
  const page = PAGES[name];
  if (page !== shownPage) {
    typing = clearTimeout(typing);
    document.title = `${page.title} · skillrack`;
    heading.textContent = page.title;
    for (const tab of document.querySelectorAll("header a")) {
      tab.ariaCurrent = tab.hash === `#${page.tab ?? name}` ? "page" : null;
    }
    filters.replaceChildren(...page.filters.map(field));
    view.replaceChildren(empty("Reading…"));
    if (shownPage) heading.focus();
    shownPage = page;
  }
  for (const input of filters.querySelectorAll("[name]")) {
    // What is being typed is newer than the address.
    if (!typing && input.value !== (query[input.name] ?? "")) input.value = query[input.name] ?? "";
    if (input.selectedIndex === -1) input.value = "";
  }
  drawn = null;
  view.setAttribute("aria-busy", "true");
  load();
}

filters.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = null;
    applyFilters();
  }, TYPING_MS);
});
addEventListener("hashchange", navigate);
navigate();
