import { badge, card, el, empty, link, outcomeBadge, table } from "./dom.js";
import { duration, moment } from "./format.js";

const KINDS = { "": "All", live: "No replays or tests", top: "From clients", rehearsed: "Replays and tests" };

export const calls = {
  title: "Calls",
  filters: [
    { key: "skill", label: "Skill" },
    { key: "version", label: "Version" },
    { key: "session", label: "Session" },
    { key: "status", label: "Status", options: { "": "Any", ok: "ok", error: "error", cancelled: "cancelled" } },
    { key: "kind", label: "Kind", options: KINDS },
  ],
  draw(data, query) {
    if (!data.calls.length) return empty(Object.keys(query).length ? "No such calls." : "No calls are recorded yet.");
    const marks = (call) => [call.parent_id && "nested", call.origin].map((text) => text && [" ", badge(text)]);
    const columns = [
      ["Skill", (call) => [link(call.skill || "(no name)", "call", { id: call.call_id }), marks(call)], "lead"],
      ["Version", (call) => call.version ?? "–"],
      ["Outcome", outcomeBadge],
      ["Started", (call) => moment(call.started_at)],
      ["Principal", (call) => call.principal ?? "–", "minor"],
      ["Session", ({ session_id: session }) => link(el("code", {}, session), "calls", { session }), "minor"],
      ["Duration", (call) => duration(call.duration_ms), "number"],
    ];
    const pages = [
      query.before && link("Latest", "calls", { ...query, before: null }),
      data.has_older && link("Older", "calls", { ...query, before: data.calls.at(-1).call_id }),
    ];
    return [card(null, table(columns, data.calls)), el("nav", { class: "chips", "aria-label": "More calls" }, pages)];
  },
};
