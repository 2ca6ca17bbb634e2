// Every skill on disk: whether it can be called, why not, and what it is granted.

import { address, changedAddress } from "./address.js";
import { badge, card, code, cutNote, el, empty, keyed, link, note } from "./dom.js";
import { count } from "./format.js";
import { noSkills, nothingFits, obstacle, stateBadge, title } from "./parts.js";
import { pager, table } from "./table.js";

function notices(heading, tone, found) {
  const item = ({ file, line, reason }) => el("li", {}, code(line ? `${file}:${line}` : file), " ", reason);
  const summary = el("summary", {}, heading, " ", badge(count(found.count), tone));
  const attributes = { class: "card notices", "data-key": heading, open: tone === "bad" && found.count <= 5 && "" };
  return found.count > 0 && el("details", attributes, summary, el("ul", {}, found.rows.map(item)), cutNote(found));
}

function about(skill) {
  return [
    el("a", { href: address("overview", { skill: skill.name }), title: skill.path }, skill.name),
    title(skill.title),
    " ",
    el("small", {}, [skill.version, skill.category].filter(Boolean).join(" · ")),
    skill.is_canary && [" ", link(badge("canary", "other"), "canaries")],
    skill.hidden_from_model && [" ", badge("hidden from the model")],
    skill.description && el("p", { class: "note about" }, skill.description),
    skill.obstacles.map((each) => (skill.needs_attention ? obstacle(each) : note(each.reason))),
  ];
}

function state({ status, can_be_called: canBeCalled, needs_attention: needsAttention, canary }) {
  const stillWorks = needsAttention && canBeCalled && !["unread", "hanging"].includes(status);
  return [
    stateBadge(status),
    stillWorks && note("can be called"),
    canary?.needs_attention && note(link([`canary ${canary.version} `, stateBadge(canary.status)], "canaries")),
  ];
}

function permissions(skill) {
  const mark = (granted) => (granted ? badge("granted", "good") : badge("not granted", "warn"));
  const line = ({ kind, item, granted }) => el("li", {}, mark(granted), ` ${kind} `, code(item));
  if (!skill.permissions) return note("–");
  if (!skill.permissions.length) return note("None");
  return el("ul", {}, skill.permissions.map(line));
}

const COLUMNS = [
  { heading: "Skill", sort: "name", cell: about, kind: "lead half" },
  { heading: "State", sort: "status", cell: state },
  { heading: "Permissions asked for", sort: "-permissions", cell: permissions, kind: "wide" },
];

function chips(counts, query) {
  const chip = (name, wanted, number) => {
    const attributes = { href: changedAddress({ state: wanted }), "aria-current": query.state === wanted && "true" };
    return keyed(name, el("a", attributes, `${name} ${count(number)}`));
  };
  const all = Object.values(counts).reduce((sum, each) => sum + each, 0);
  const states = Object.entries(counts).map(([name, number]) => chip(name, name, number));
  return el("nav", { class: "chips", "aria-label": "States" }, chip("all", undefined, all), states);
}

function list({ skills: found, states, next_steps: nextSteps }, query) {
  if (!nextSteps.has_skills) return noSkills(nextSteps);
  if (!found.count) return [chips(states, query), empty(nothingFits("No skill fits.", "all", query))];
  const rows = table(COLUMNS, found.rows, (skill) => `${skill.path} ${skill.name}`);
  return [chips(states, query), keyed("skills", card(null, rows, pager(found)))];
}

export const skills = {
  title: "Skills",
  filters: [{ key: "find", label: "Find", hint: "Any words" }],
  draw: (data, query) => [
    notices("Load errors", "bad", data.problems),
    notices("Warnings", "warn", data.warnings),
    list(data, query),
  ],
};
