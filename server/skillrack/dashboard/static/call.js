// One call: its whole tree as a waterfall, and what it was given and gave.

import { address } from "./address.js";
import { card, code, cutNote, el, facts, keyed, link, note, outcomeBadge, outcomeTone } from "./dom.js";
import { duration, moment } from "./format.js";
import { titleOf } from "./parts.js";

const GAPS = {
  partial: "A part of this call's content was too large to record.",
  none: "The log is set to record no content.",
  pruned: "This call's content has been erased for its age.",
};

// Date keeps no microseconds.
const started = (call) => Date.parse(`${call.started_at.slice(0, 19)}Z`) + Number(call.started_at.slice(20, 26)) / 1000;

function waterfall(rows, chosen, titles) {
  const start = Math.min(...rows.map(started));
  const whole = Math.max(...rows.map((row) => started(row) - start + row.duration_ms)) || 1;
  const share = (ms) => `${(ms / whole) * 100}%`;
  const line = (row) => {
    const extent = { left: share(started(row) - start), width: share(row.duration_ms) };
    const indent = { paddingLeft: `${Math.min(row.depth, 8)}rem` };
    const step = row.step && el("small", {}, `${row.step}: `);
    const name = [step, row.skill, titleOf(row.skill, titles), " ", el("small", {}, row.version)];
    const href = address("call", { id: row.call_id });
    return el(
      "a",
      { href, "data-key": row.call_id, "aria-current": row.call_id === chosen && "true" },
      el("span", { class: "name", style: indent }, name, row.outcome !== "ok" && [" ", outcomeBadge(row)]),
      el(
        "span",
        { class: "track", title: `Starts at ${duration(started(row) - start)}` },
        el("span", { class: `span ${row.outcome === "ok" ? "main" : outcomeTone(row)}`, style: extent }),
      ),
      el("span", { class: "number" }, duration(row.duration_ms)),
      row.error && el("small", { class: "message", style: indent }, row.error),
    );
  };
  const marks = [0, 0.5, 1].map((part) => el("span", {}, duration(whole * part)));
  const scale = el("div", { "aria-hidden": "true" }, el("span", { class: "scale" }, marks));
  return el("div", { class: "waterfall" }, scale, rows.map(line));
}

function content(title, text, lead) {
  const attributes = { tabindex: 0, role: "region", "aria-label": title, "data-key": title };
  return text && card(title, lead, el("pre", attributes, text));
}

// The skill's own lines are marked, and the last of them stands above, since it may lie deep in a long traceback.
function traceback(text, ownFrames) {
  if (!text) return null;
  const ownRows = new Set(ownFrames.flatMap((frame) => frame.rows));
  const lines = text.split(/(?<=\n)/).map((line, row) => (ownRows.has(row) ? el("mark", {}, line) : line));
  const last = ownFrames.at(-1);
  const place = last && ["The skill's own last line is ", code(`${last.file}:${last.line}`), `, in ${last.function}`];
  const lead = last && el("p", { class: "own-line" }, place, last.code ? [": ", code(last.code)] : ".");
  return content("Traceback", lines, lead);
}

export const call = {
  title: "Call",
  tab: "calls",
  filters: [],
  draw({ call: row, tree, own_frames: ownFrames, titles }) {
    const about = facts([
      ["Outcome", outcomeBadge(row)],
      ["Started", moment(row.started_at)],
      ["Duration", duration(row.duration_ms)],
      ["Principal", row.principal],
      ["Approved by", row.approved_by],
      ["Origin", row.origin],
      ["Fallback", row.fallback],
      ["Session", link(el("code", {}, row.session_id), "calls", { session: row.session_id })],
      ["Call", el("code", {}, row.call_id)],
      ["Trace", row.trace_id && el("code", {}, row.trace_id)],
    ]);
    const heading = [row.skill, titleOf(row.skill, titles), " ", el("small", {}, row.version)];
    return [
      card(
        "Tree",
        waterfall(tree.rows, row.call_id, titles),
        tree.rows[0].parent_id && note("The call above these is not in the log. It may still be running."),
        cutNote(tree),
      ),
      keyed("facts", card(heading, about, GAPS[row.payload] && note(GAPS[row.payload]))),
      el(
        "div",
        { class: "pair" },
        content("Arguments", row.arguments),
        content("Result", row.result),
        content("Error", row.error_message),
      ),
      traceback(row.traceback, ownFrames),
    ];
  },
};
