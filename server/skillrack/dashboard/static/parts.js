// What several pages say of skills: their titles and states, and what to do when there is nothing to show.

import { changedAddress } from "./address.js";
import { badge, card, code, el, keyed, note } from "./dom.js";
import { count } from "./format.js";

const TONES = {
  ready: "good",
  running: "good",
  broken: "bad",
  refused: "bad",
  hanging: "bad",
  "rolled back": "bad",
  paused: "plain",
  waiting: "plain",
  disabled: "plain",
  "stable only": "plain",
};

export const stateBadge = (state) => badge(state, TONES[state] ?? "warn");

export const title = (text) => text && [" ", el("span", { class: "title" }, text)];

export const titleOf = (name, titles) => Object.hasOwn(titles, name) && title(titles[name]);

export function obstacle({ reason, remedy }) {
  return el("p", { class: "reason" }, reason, remedy && [" Run: ", code(remedy)]);
}

export function otherMatches({ other_matches: others }, { skill }) {
  if (!others) return null;
  const text = others === 1 ? "Show the other skill that fits" : `Show the ${count(others)} other skills that fit`;
  const widen = el("a", { href: changedAddress({ skill: `${skill}*` }) }, text);
  return keyed("others", note(`Only ${skill} is shown. `, widen));
}

export function steps(heading, ...items) {
  const item = ([text, command]) => el("li", {}, text, command && code(command));
  const advice = el("div", { class: "steps" }, el("h2", {}, heading), el("ul", {}, items.map(item)));
  return keyed("steps", card(null, advice));
}

export function noSkills({ folders, commands }) {
  return steps(
    `There are no skills in ${folders.join(", ")}`,
    ["Write one:", commands.new],
    ["Add one from a repository or a folder:", commands.add],
    ["Or set up a folder with the starter skills, and start the dashboard there:", "skillrack init"],
    ["If your skills are elsewhere, start the dashboard with the server's --config and --skills."],
  );
}

export function noCalls(nextSteps) {
  if (!nextSteps.has_skills) return noSkills(nextSteps);
  return steps(
    "No calls are recorded yet",
    ["Call a skill from the terminal:", nextSteps.commands.call],
    ["Connect a client, such as claude-desktop or cursor:", nextSteps.commands.install],
    ["If a client has made calls, start the dashboard with the same --config as its server."],
  );
}

// Why a page with filters is empty, with links that loosen them.
export function nothingFits(text, period, query) {
  const filters = Object.keys(query).filter((key) => !["period", "sort"].includes(key));
  const cleared = Object.fromEntries(filters.map((key) => [key, null]));
  return [
    text,
    period !== "all" && [" ", el("a", { href: changedAddress({ period: "all" }) }, "Look at all time.")],
    filters.length > 0 && [" ", el("a", { href: changedAddress(cleared) }, "Clear the filters.")],
  ];
}
