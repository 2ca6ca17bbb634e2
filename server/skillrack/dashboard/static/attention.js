// The top of the Overview: skills that cannot be called, skills whose calls fail, and other load errors.

import { badge, code, el, link, note } from "./dom.js";
import { count, counted } from "./format.js";
import { obstacle, stateBadge, title, titleOf } from "./parts.js";

function notReady(skill) {
  const name = link(skill.name, "skills", { find: skill.name });
  const version = skill.is_canary && el("small", {}, ` canary ${skill.version}`);
  const attributes = { "data-key": `${skill.path} ${skill.name} ${skill.version}` };
  return el("li", attributes, stateBadge(skill.status), " ", name, title(skill.title), version, obstacle(skill));
}

function failing(row, titles, period) {
  const gaveUp = row.cancelled - row.hung;
  const texts = [row.failed && `${count(row.failed)} failed`, gaveUp && `${count(gaveUp)} cancelled with no answer`];
  const figures = `: of ${counted(row.calls, "call")}, ${texts.filter(Boolean).join(" and ")}.`;
  const status = row.failed > 0 ? "failed" : "cancelled";
  const name = link(row.skill, "calls", { skill: row.skill, version: row.version, status, kind: "live", period });
  const label = [name, titleOf(row.skill, titles), " ", el("small", {}, row.version)];
  return el("li", { "data-key": `${row.skill} ${row.version}` }, badge("failing", "bad"), " ", label, figures);
}

function problem({ file, line, reason }) {
  return el("li", {}, badge("error", "bad"), " ", code(line ? `${file}:${line}` : file), " ", reason);
}

const leftOut = (list) => list.count - list.rows.length;

export function attention({ attention: found, titles }, period) {
  const total = found.skills.count + found.failing.count + found.problems.count;
  if (!total) return null;
  const states = Object.entries(found.states).map(([state, number]) => {
    return link(`${state} ${count(number)}`, "skills", { state });
  });
  const chips = el("nav", { class: "chips", "aria-label": "All that are not ready" }, states);
  const items = [
    found.skills.rows.map(notReady),
    leftOut(found.skills) > 0 && el("li", { "data-key": "states" }, chips),
    found.failing.rows.map((row) => failing(row, titles, period)),
    found.problems.rows.map(problem),
  ];
  return el(
    "section",
    { class: "card attention", "data-key": "attention" },
    el("h2", {}, "Needs attention ", badge(count(total), "bad")),
    el("ul", {}, items),
    leftOut(found.failing) > 0 && note(`${count(leftOut(found.failing))} more are failing. See the table below.`),
    leftOut(found.problems) > 0 && note(link(`All ${count(found.problems.count)} load errors`, "skills")),
  );
}
