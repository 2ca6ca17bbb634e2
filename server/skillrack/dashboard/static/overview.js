import { chart } from "./chart.js";
import { card, cutNote, el, empty, link, note, table } from "./dom.js";
import { count, duration, fallbacks, percent, span } from "./format.js";

const PERIODS = {
  "5m": "Last 5 minutes",
  "1h": "Last hour",
  "": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  all: "All time",
};

const tile = (name, value) => el("div", { class: "card" }, el("dt", {}, name), el("dd", {}, value));

function charts({ points, step }) {
  const unit = `per ${span(step)}`;
  const errors = [
    { key: "failed", name: "failed", tone: "bad" },
    { key: "rejected", name: "rejected", tone: "warn" },
  ];
  const times = [
    { key: "p50_ms", name: "p50", tone: "main" },
    { key: "p95_ms", name: "p95", tone: "other" },
  ];
  return el(
    "div",
    { class: "charts" },
    chart({ title: "Calls", unit, points, step, series: [{ key: "calls", name: "calls", tone: "main" }] }),
    chart({ title: "Errors", unit, points, step, series: errors }),
    chart({ title: "Latency", unit: "on a log scale", points, step, series: times, isTime: true }),
  );
}

function bySkill({ skills, unknown_names: unknown }, query) {
  const callsOf = ({ skill, version }, text, status) => link(text, "calls", { skill, version, status, kind: "live" });
  const errors = (row) => Object.values(row.errors).reduce((sum, each) => sum + each, 0);
  const columns = [
    ["Skill", (row) => link(row.skill, "overview", { ...query, skill: row.skill }), "lead"],
    ["Version", (row) => row.version],
    ["Calls", (row) => callsOf(row, count(row.calls)), "number"],
    ["Errors", (row) => errors(row) && callsOf(row, count(errors(row)), "error"), "number"],
    ["Arguments pass", (row) => percent(row.argument_pass_rate), "number"],
    ["Success", (row) => percent(row.success_rate), "number"],
    ["Fallbacks", fallbacks, "number"],
    ["Trigger", (row) => percent(row.trigger_accuracy), "number"],
    ["p50", (row) => duration(row.p50_ms), "number"],
    ["p95", (row) => duration(row.p95_ms), "number"],
  ];
  const names = Object.entries(unknown).map(([name, times]) => `${name} (${count(times)})`);
  return card(
    "By skill and version",
    table(columns, skills.rows),
    cutNote(skills, "Name a skill above to see another."),
    names.length > 0 && note(`Unknown names: ${names.join(", ")}`),
  );
}

export const overview = {
  title: "Overview",
  filters: [
    { key: "skill", label: "Skill" },
    { key: "period", label: "Period", options: PERIODS },
  ],
  draw(data, query) {
    const { total } = data;
    if (data.is_empty) return empty("No calls are recorded yet. They appear here as clients make them.");
    if (!total.calls) return empty("No such calls in this period. Replays and tests are left out.");
    const tiles = [
      tile("Calls", count(total.calls)),
      tile("Arguments pass", percent(total.argument_pass_rate)),
      tile("Success", percent(total.success_rate)),
      tile("Fallbacks", fallbacks(total)),
      tile("p50 latency", duration(total.p50_ms)),
      tile("p95 latency", duration(total.p95_ms)),
    ];
    return [el("dl", { class: "tiles" }, tiles), charts(data), bySkill(data, query)];
  },
};
