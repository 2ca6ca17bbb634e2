// Tables that sort by a column, and the links to their other pages. The dashboard does both, over all the rows.

import { changedAddress, currentRoute } from "./address.js";
import { el, note } from "./dom.js";
import { count } from "./format.js";

// A click sorts by the column, a second turns the order round, and a third brings back the table's own.
function headingCell({ heading, kind, sort }) {
  if (!sort) return el("th", { scope: "col", class: kind }, heading);
  const key = sort.replace(/^-/, "");
  const orders = [sort, sort === key ? `-${key}` : key];
  const current = currentRoute().query.sort;
  const turn = orders.indexOf(current);
  const direction = turn >= 0 && (current === key ? "ascending" : "descending");
  const sorter = el("a", { class: "sort", href: changedAddress({ sort: orders[turn + 1] }) }, heading);
  return el("th", { scope: "col", class: kind, "aria-sort": direction }, sorter);
}

// A column has a `heading` and makes a row's `cell`. It may have a `kind`, which is its class, and the order to `sort`
// in at the first click. When narrow, each row folds into a block, labelled by data-label.
export function table(columns, rows, keyOf) {
  const line = (row, index) => {
    const cell = (column) => el("td", { class: column.kind, "data-label": column.heading }, column.cell(row, index));
    return el("tr", { "data-key": keyOf(row) }, columns.map(cell));
  };
  const head = el("thead", {}, el("tr", {}, columns.map(headingCell)));
  return el("table", { class: "rows" }, head, el("tbody", {}, rows.map(line)));
}

export const pageLink = (text, changes) => el("a", { href: changedAddress(changes), "data-key": text }, text);

export const pageLinks = (...links) =>
  el("nav", { class: "chips pages", "aria-label": "More rows", "data-key": "pages" }, links);

export function pager({ rows, count: total, page, skipped }) {
  if (rows.length === total) return null;
  const last = skipped + rows.length;
  return pageLinks(
    page > 1 && pageLink("Previous", { page: page - 1 }),
    last < total && pageLink("Next", { page: page + 1 }),
    note(`${count(skipped + 1)} to ${count(last)} of ${count(total)}`),
  );
}
