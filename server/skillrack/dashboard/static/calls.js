// The latest calls, newest first.

import { badge, card, code, cutNote, el, empty, keyed, link, outcomeBadge } from "./dom.js";
import { periodFilter, principalFilter, skillFilter } from "./filters.js";
import { duration, moment } from "./format.js";
import { noCalls, nothingFits, otherMatches, titleOf } from "./parts.js";
import { pageLink, pageLinks, table } from "./table.js";

const INITIAL_PERIOD = "all";
const STATUSES = [["", "Any"], ...["ok", "error", "cancelled", "interrupted", "failed"].map((word) => [word, word])];
const TONES = { running: "plain", waiting: "warn", interrupted: "bad" };
const KINDS = Object.entries({
  "": "All",
  live: "No replays or tests",
  top: "From clients",
  rehearsed: "Replays and tests",
});

function columns(titles) {
  const name = (call) => [
    link(call.skill || "(no name)", "call", { id: call.call_id }),
    titleOf(call.skill, titles),
    [call.parent_id && "nested", call.origin].map((text) => text && [" ", badge(text)]),
    call.error && el("small", { class: "about" }, call.error),
  ];
  const principal = ({ principal: name }) => (name ? link(name, "calls", { principal: name }) : "–");
  const session = (call) => link(code(call.session_id), "calls", { session: call.session_id });
  return [
    { heading: "Skill", cell: name, kind: "lead" },
    { heading: "Version", cell: (call) => call.version ?? "–", kind: "short" },
    { heading: "Outcome", cell: outcomeBadge },
    { heading: "Started", cell: (call) => moment(call.started_at), kind: "short" },
    { heading: "Principal", cell: principal, kind: "minor" },
    { heading: "Session", cell: session, kind: "minor session" },
    { heading: "Duration", cell: (call) => duration(call.duration_ms), kind: "number" },
  ];
}

function unfinished({ unfinished: found, titles }) {
  if (!found.count) return null;
  const name = (call) => [
    call.skill,
    titleOf(call.skill, titles),
    el("small", { class: "about" }, call.about, call.command && [" ", code(call.command)]),
  ];
  const shown = [
    { heading: "Skill", cell: name, kind: "lead" },
    { heading: "State", cell: (call) => badge(call.state, TONES[call.state]) },
    { heading: "Started", cell: (call) => moment(call.started_at), kind: "short" },
    { heading: "Principal", cell: (call) => call.principal ?? "–", kind: "minor" },
    { heading: "Call", cell: (call) => code(call.call_id.slice(0, 8)), kind: "short" },
  ];
  const rows = table(shown, found.rows, (call) => call.call_id);
  return keyed("unfinished", card("Not finished", rows, cutNote(found)));
}

function list(data, query) {
  if (data.is_empty) return noCalls(data.next_steps);
  if (!data.calls.length) return empty(nothingFits("No such calls.", query.period ?? INITIAL_PERIOD, query));
  const rows = table(columns(data.titles), data.calls, (call) => call.call_id);
  const pages = pageLinks(
    query.before && pageLink("Latest", {}),
    data.has_older && pageLink("Older", { before: data.calls.at(-1).call_id }),
  );
  return keyed("calls", card(null, rows, pages));
}

export const calls = {
  title: "Calls",
  filters: [
    skillFilter,
    { key: "version", label: "Version" },
    { key: "session", label: "Session" },
    principalFilter,
    { key: "status", label: "Status", options: STATUSES },
    { key: "kind", label: "Kind", options: KINDS },
    periodFilter(INITIAL_PERIOD),
  ],
  draw: (data, query) => [otherMatches(data, query), unfinished(data), list(data, query)],
};
