import { badge, card, cutNote, el, empty, link, note } from "./dom.js";
import { count, duration, fallbacks, moment, percent } from "./format.js";

const TONES = { running: "good", "rolled back": "bad", blocked: "warn" };
const FIGURES = [
  ["Calls", (figures) => count(figures.calls)],
  ["Failed", (figures) => count(figures.failed)],
  ["Success", (figures) => percent(figures.success_rate)],
  ["Arguments pass", (figures) => percent(figures.argument_pass_rate)],
  ["Fallbacks", fallbacks],
  ["p50", (figures) => duration(figures.p50_ms)],
  ["p95", (figures) => duration(figures.p95_ms)],
];

function comparison(rollout) {
  const roles = rollout.canary ? ["stable", "canary"] : ["stable"];
  const share = rollout.state === "running" ? rollout.percent : 0;
  const heading = (role) => {
    const calls = link(rollout[role], "calls", { skill: rollout.skill, version: rollout[role] });
    return el("th", { scope: "col", class: "number" }, `${role} `, calls);
  };
  const line = (name, cell) =>
    el("tr", {}, el("th", { scope: "row" }, name), roles.map((role) => el("td", { class: "number" }, cell(role))));
  const lines = [
    line("Share now", (role) => `${count(role === "canary" ? share : 100 - share)}%`),
    FIGURES.map(([name, cell]) => line(name, (role) => (rollout.figures[role] ? cell(rollout.figures[role]) : "–"))),
  ];
  return el("table", {}, el("thead", {}, el("tr", {}, el("td"), roles.map(heading))), el("tbody", {}, lines));
}

function rolloutCard(rollout) {
  const lead = rollout.rollback ? `Taken out at ${moment(rollout.rollback.at)}` : "The canary gets no calls";
  const since = rollout.since && `Counted since ${moment(rollout.since)}.`;
  return card(
    [rollout.skill, " ", badge(rollout.state, TONES[rollout.state])],
    rollout.reason && el("p", { class: "reason" }, `${lead}: ${rollout.reason}.`),
    comparison(rollout),
    note(since ?? `${rollout.canary ?? rollout.stable} has had no calls yet.`),
  );
}

export const canaries = {
  title: "Canaries",
  filters: [],
  draw({ rollouts }) {
    if (!rollouts.count) {
      return empty("There are no rollouts. Put a second version beside a skill, and run: skillrack rollout set NAME");
    }
    return [el("div", { class: "pair" }, rollouts.rows.map(rolloutCard)), cutNote(rollouts)];
  },
};
