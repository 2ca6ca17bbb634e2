// The calls that wait for a second person's yes, oldest first.

import { post } from "./api.js";
import { card, code, cutNote, el, empty, facts, keyed, note } from "./dom.js";
import { moment } from "./format.js";

// By id, the calls that were decided in this tab. They keep their places, so that no other slides under the pointer.
const decided = new Map();
let shown = [];

function controls({ call_id: id, command }, canDecide) {
  if (decided.has(id)) return keyed("decided", el("p", { class: "note", role: "status" }, decided.get(id).text));
  if (!canDecide) return note("Run ", code(command), ", or start the dashboard with ", code("--approve"), ".");
  const button = (decision, text) => el("button", { type: "button", "data-decision": decision }, text);
  const reason = el("input", { type: "text", maxlength: 1000, placeholder: "Reason", "aria-label": "Reason" });
  return el("div", { class: "decision", "data-id": id }, button("approve", "Approve"), button("deny", "Deny"), reason);
}

function request(approval, canDecide) {
  const about = facts([
    ["Called by", approval.principal ?? "the local user"],
    ["Through", approval.callers.join(" → ")],
    ["Asked", moment(approval.requested_at)],
    ["Expires", moment(approval.expires_at)],
    ["Approvers", approval.by.join(", ")],
    ["Call", code(approval.call_id)],
  ]);
  const shownArguments = el("pre", { tabindex: 0, role: "region", "aria-label": "Arguments" }, approval.arguments);
  const title = `${approval.skill} ${approval.version}`;
  return keyed(approval.call_id, card(title, about, shownArguments, controls(approval, canDecide)));
}

function draw({ approvals: found, can_decide: canDecide, has_rules: hasRules }) {
  const waiting = found.rows.filter((approval) => !decided.has(approval.call_id));
  shown = [...waiting, ...[...decided.values()].map((each) => each.approval)];
  shown.sort((one, other) => one.requested_at.localeCompare(other.requested_at));
  if (shown.length) return [shown.map((approval) => request(approval, canDecide)), cutNote(found)];
  const advice = !hasRules && [" To ask for it, add ", code("[approvals.NAME]"), " to the config."];
  return empty("No call waits for approval.", advice);
}

document.getElementById("view").addEventListener("click", async ({ target }) => {
  const row = target.closest(".decision");
  if (!row || !target.dataset.decision) return;
  const approval = shown.find((each) => each.call_id === row.dataset.id);
  for (const button of row.querySelectorAll("button")) button.disabled = true;
  const decision = { decision: target.dataset.decision, reason: row.querySelector("input").value };
  const answer = await post(`approvals/${approval.call_id}`, decision);
  const text = answer.error ? `${answer.error} Reload the page to see how it stands.` : `You have ${answer.status} it.`;
  decided.set(approval.call_id, { approval, text });
  row.replaceWith(controls(approval));
  dispatchEvent(new Event("decided"));
});

addEventListener("hashchange", () => decided.clear());

export const approvals = { title: "Approvals", filters: [], draw };
