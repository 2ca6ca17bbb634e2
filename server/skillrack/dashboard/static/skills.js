import { address, badge, card, cutNote, el, empty, link, note, table } from "./dom.js";
import { count } from "./format.js";

const TONES = { ready: "good", broken: "bad", refused: "bad", "needs grant": "warn" };

function notices(title, tone, found) {
  const item = ({ file, line, reason }) => el("li", {}, el("code", {}, line ? `${file}:${line}` : file), " ", reason);
  const summary = el("summary", { "data-key": title }, title, " ", badge(count(found.count), tone));
  const attributes = { class: "card notices", "data-key": title, open: tone === "bad" && found.count <= 5 && "" };
  return found.count > 0 && el("details", attributes, summary, el("ul", {}, found.rows.map(item)), cutNote(found));
}

function permissions(skill) {
  const mark = (granted) => (granted ? badge("granted", "good") : badge("not granted", "warn"));
  const line = ({ kind, item, granted }) => el("li", {}, mark(granted), ` ${kind} `, el("code", {}, item));
  if (!skill.permissions) return note("–");
  if (!skill.permissions.length) return note("None");
  return [el("ul", {}, skill.permissions.map(line)), skill.remedy && note("Run: ", el("code", {}, skill.remedy))];
}

const COLUMNS = [
  [
    "Skill",
    (skill) => [
      el("a", { href: address("overview", { skill: skill.name }), title: skill.path }, skill.name),
      " ",
      el("small", {}, [skill.version, skill.category].filter(Boolean).join(" · ")),
      skill.is_canary && [" ", link(badge("canary", "other"), "canaries")],
      skill.description && el("p", { class: "note about" }, skill.description),
      skill.reason && el("p", { class: "reason" }, skill.reason),
    ],
    "lead half",
  ],
  ["State", (skill) => badge(skill.status, TONES[skill.status])],
  ["Permissions asked for", permissions, "wide"],
];

export const skills = {
  title: "Skills",
  filters: [{ key: "find", label: "Find" }],
  draw(data, query) {
    const choice = (name, state, number) => {
      const current = (query.state ?? "") === state && "true";
      const href = address("skills", { ...query, state });
      return el("a", { href, "aria-current": current }, `${name} ${count(number)}`);
    };
    const all = Object.values(data.states).reduce((sum, each) => sum + each, 0);
    const states = Object.entries(data.states).map(([state, number]) => choice(state, state, number));
    const none = query.find || query.state ? "No skill fits." : "There are no skills. `skillrack new NAME` makes one.";
    return [
      notices("Load errors", "bad", data.problems),
      notices("Warnings", "warn", data.warnings),
      el("nav", { class: "chips", "aria-label": "States" }, choice("all", "", all), states),
      data.skills.count
        ? card(null, table(COLUMNS, data.skills.rows), cutNote(data.skills, "Use Find to see others."))
        : empty(none),
    ];
  },
};
