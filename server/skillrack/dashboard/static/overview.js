// What needs attention, and then the figures of a period: in all, over time, and by skill.

import { attention } from "./attention.js";
import { chart } from "./chart.js";
import { card, el, empty, keyed, link, note } from "./dom.js";
import { periodFilter, principalFilter, skillFilter } from "./filters.js";
import { count, counted, duration, fallbacks, percent, span } from "./format.js";
import { noCalls, noSkills, nothingFits, otherMatches, stateBadge, titleOf } from "./parts.js";
import { pager, table } from "./table.js";

const INITIAL_PERIOD = "24h";

const errorsOf = (figures) => Object.values(figures.errors).reduce((sum, each) => sum + each, 0);

function tile(name, value, caveat) {
  const warning = caveat && el("small", { class: "failing" }, caveat);
  return el("div", { class: "card" }, el("dt", {}, name), el("dd", {}, value, warning));
}

// The success rate is of the calls that ran, so it is never shown without what it leaves out.
function tiles({ total, attention: found }) {
  const notRun = total.calls - total.ran;
  const notReady = found.skills.count;
  const list = el(
    "dl",
    { class: "tiles" },
    tile("Calls", count(total.calls)),
    tile("Arguments pass", percent(total.argument_pass_rate)),
    tile("Success", percent(total.success_rate), notReady > 0 && `but ${counted(notReady, "skill")} not ready`),
    tile("Fallbacks", fallbacks(total)),
    tile("p50 latency", duration(total.p50_ms)),
    tile("p95 latency", duration(total.p95_ms)),
  );
  const leftOut = notRun > 0 && note(`Success leaves out ${counted(notRun, "rejected or cancelled call")}.`);
  return [list, keyed("left out", leftOut)];
}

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

function bySkill({ skills, statuses, titles, unknown_names: unknown }, period, principal) {
  const linkToCalls = (text, { skill, version }, status) =>
    link(text, "calls", { skill, version, status, kind: "live", period, principal });
  const callsOf = (row, number, status) => number && linkToCalls(count(number), row, status);
  const name = (row, index) => [
    link(row.skill, "overview", { skill: row.skill, principal }),
    titleOf(row.skill, titles),
    statuses[index] && [" ", stateBadge(statuses[index])],
  ];
  const success = (row) => {
    const rate = percent(row.success_rate);
    return row.failed > 0 ? linkToCalls(el("span", { class: "failing" }, rate), row, "failed") : rate;
  };
  const figure = (heading, sort, cell) => ({ heading, sort, cell, kind: "number" });
  const columns = [
    { heading: "Skill", sort: "skill", cell: name, kind: "lead" },
    { heading: "Version", sort: "version", cell: (row) => row.version },
    figure("Calls", "-calls", (row) => callsOf(row, row.calls)),
    figure("Errors", "-errors", (row) => callsOf(row, errorsOf(row), "error")),
    figure("Cancelled", "-cancelled", (row) => callsOf(row, row.cancelled, "cancelled")),
    figure("Arguments pass", "argument_pass_rate", (row) => percent(row.argument_pass_rate)),
    figure("Success", "success_rate", success),
    figure("Fallbacks", "-fallbacks", fallbacks),
    figure("Trigger", "trigger_accuracy", (row) => percent(row.trigger_accuracy)),
    figure("p50", "-p50_ms", (row) => duration(row.p50_ms)),
    figure("p95", "-p95_ms", (row) => duration(row.p95_ms)),
  ];
  const names = Object.entries(unknown).map(([text, times]) => `${text} (${count(times)})`);
  return card(
    "By skill and version",
    table(columns, skills.rows, (row) => `${row.skill} ${row.version}`),
    pager(skills),
    names.length > 0 && note(`Unknown names: ${names.join(", ")}`),
  );
}

function figures(data, query, period) {
  if (data.is_empty) return noCalls(data.next_steps);
  if (!data.total.calls) {
    const text = "No such calls in this period. Replays and tests are left out.";
    return empty(nothingFits(text, period, query));
  }
  return [tiles(data), charts(data), bySkill(data, period, query.principal)];
}

export const overview = {
  title: "Overview",
  filters: [skillFilter, principalFilter, periodFilter(INITIAL_PERIOD)],
  draw(data, query) {
    const period = query.period ?? INITIAL_PERIOD;
    const hasOnlyHistory = !data.is_empty && !data.next_steps.has_skills;
    return [
      otherMatches(data, query),
      attention(data, period),
      hasOnlyHistory && noSkills(data.next_steps),
      figures(data, query, period),
    ];
  },
};
