// Each rollout: how its canary stands, and that version's figures beside the stable one's.

import { card, el, keyed, link, note } from "./dom.js";
import { count, duration, fallbacks, moment, percent } from "./format.js";
import { noSkills, obstacle, stateBadge, steps, titleOf } from "./parts.js";
import { pager } from "./table.js";

// A version that hangs has no errors if its callers give up first. `failed` has only those who waited long.
function failedOrUnanswered({ failed, cancelled, hung }) {
  const number = failed + cancelled - hung;
  return el("span", { class: number > 0 && "failing" }, count(number));
}

const FIGURES = [
  ["Calls", (figures) => count(figures.calls)],
  ["Failed or unanswered", failedOrUnanswered],
  ["Cancelled", (figures) => count(figures.cancelled)],
  ["Success", (figures) => percent(figures.success_rate)],
  ["Arguments pass", (figures) => percent(figures.argument_pass_rate)],
  ["Fallbacks", fallbacks],
  ["p50", (figures) => duration(figures.p50_ms)],
  ["p95", (figures) => duration(figures.p95_ms)],
];

function comparison(rollout) {
  const roles = rollout.canary ? ["stable", "canary"] : ["stable"];
  const share = rollout.percent_now;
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

function reasons({ rollback, reason, obstacles }) {
  const ofStable = (each) => obstacle({ ...each, reason: `The stable version: ${each.reason}` });
  const isExplained = obstacles.canary.length > 0 || !reason;
  const ofCanary = isExplained ? obstacles.canary.map(obstacle) : obstacle({ reason: `${reason}.` });
  return [ofCanary, obstacles.stable.map(ofStable), rollback && note(`Taken out at ${moment(rollback.at)}.`)];
}

function rolloutCard(rollout, titles) {
  const heading = [rollout.skill, titleOf(rollout.skill, titles), " ", stateBadge(rollout.state)];
  const since = rollout.since && `Counted since ${moment(rollout.since)}.`;
  const period = note(since ?? `No call to version ${rollout.canary ?? rollout.stable} has ended yet.`);
  return keyed(rollout.skill, card(heading, reasons(rollout), comparison(rollout), period));
}

function noRollouts(nextSteps) {
  if (!nextSteps.has_skills) return noSkills(nextSteps);
  return steps(
    "There are no rollouts",
    ["Copy a skill's folder, and give the copy the same name and a higher version."],
    ["Send it a share of the calls:", nextSteps.commands.rollout],
  );
}

export const canaries = {
  title: "Canaries",
  filters: [],
  draw({ rollouts, titles, next_steps: nextSteps }) {
    if (!rollouts.count) return noRollouts(nextSteps);
    const cards = rollouts.rows.map((rollout) => rolloutCard(rollout, titles));
    return [el("div", { class: "pair" }, cards), pager(rollouts)];
  },
};
