// Builds elements. Strings only ever become text nodes, so nothing from a skill or a call is read as markup.

import { address } from "./address.js";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value); // The CSP forbids the attribute.
    else if (value !== null && value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const present = (nodes) => nodes.flat(Infinity).filter((node) => node || node === 0);

export const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const link = (text, page, query) => el("a", { href: address(page, query) }, text);

// A node's key tells a refresh that it is the same thing as before, wherever it now stands among its siblings.
export function keyed(key, node) {
  if (node) node.dataset.key = key;
  return node;
}

export function card(title, ...children) {
  const key = typeof title === "string" ? title : null;
  return el("section", { class: "card", "data-key": key }, title && el("h2", {}, title), children);
}

export const note = (...children) => el("p", { class: "note" }, children);

export const empty = (...children) => keyed("empty", card(null, el("p", { class: "empty" }, children)));

export const code = (text) => el("code", {}, text);

export const badge = (text, tone = "plain") => el("span", { class: `badge ${tone}` }, text);

export function outcomeTone(call) {
  if (call.outcome === "ok") return "good";
  if (call.outcome === "cancelled") return "plain";
  return call.failure && call.failure !== "execution" ? "warn" : "bad";
}

export const outcomeBadge = (call) => badge(call.outcome, outcomeTone(call));

export const cutNote = ({ rows, count }) =>
  count > rows.length && note(`The first ${rows.length} of ${count.toLocaleString("en")} are shown.`);

export function facts(pairs) {
  const fact = ([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.map(fact));
}
