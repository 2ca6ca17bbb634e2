// Builds elements. Strings only ever become text nodes, so nothing from a skill or a call is read as markup.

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

export function address(page, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `#${page}?${text}` : `#${page}`;
}

export const link = (text, page, query) => el("a", { href: address(page, query) }, text);

export const card = (title, ...children) => el("section", { class: "card" }, title && el("h2", {}, title), children);

export const note = (...children) => el("p", { class: "note" }, children);

export const empty = (...children) => card(null, el("p", { class: "empty" }, children));

export const badge = (text, tone = "plain") => el("span", { class: `badge ${tone}` }, text);

export function outcome(call) {
  const tone = { ok: "good", cancelled: "plain" }[call.status];
  return tone ?? (call.failure && call.failure !== "execution" ? "warn" : "bad");
}

export const outcomeBadge = (call) => badge(call.error_code ?? call.status, outcome(call));

export const cutNote = ({ rows, count }, advice = "") =>
  count > rows.length && note(`The first ${rows.length} of ${count.toLocaleString("en")} are shown. ${advice}`);

// A column is [heading, cell of a row, class]. When narrow, each row folds into a block, labelled by data-label.
export function table(columns, rows) {
  const head = columns.map(([heading, , kind]) => el("th", { scope: "col", class: kind }, heading));
  const cells = (row) =>
    columns.map(([heading, cell, kind]) => el("td", { class: kind, "data-label": heading }, cell(row)));
  const body = rows.map((row) => el("tr", {}, cells(row)));
  return el("table", { class: "rows" }, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body));
}

export function facts(pairs) {
  const fact = ([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.map(fact));
}
