// What agents ask for, and what became of it.

import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { now } from "../lib/live.js";
import { look, outdate } from "../lib/resources.js";
import { mayChange } from "../lib/session.js";
import { ago, duration, unix } from "../lib/words.js";
import { badge, button, card, empty, heading, loaded, problemNotice } from "../parts/basics.js";
import { sentence, serviceLink, table, time } from "../parts/basics.js";
import { confirmed } from "../parts/confirm.js";
import { changeList } from "../parts/fields.js";

const REFRESH_SECONDS = 2;
const AWAITED = { approval: "awaits approval", dispatch: "approved", operation: "under way" };
const GROWTH = /^policy\.(enabled|vertical|max_memory_mb|max_cpu_millicores)$/;

export function approvalsPage() {
  const reasons = new Map();
  const problems = new Map();

  async function decide({ id }, verb, body) {
    problems.delete(id);
    await call("POST", path`actions/${id}/${verb}`, { body }).catch((problem) =>
      problems.set(id, problem),
    );
    outdate();
  }

  /** The list may shift under the pointer. The dialog does not, and its digest is the one sent. */
  async function approve(action) {
    const question = `Approve exactly this for ${action.project}?`;
    if (await confirmed(question, effects(action), "Approve")) {
      await decide(action, "approve", { digest: action.digest });
    }
  }

  function decision(action) {
    if (!mayChange()) return h("p.muted", "Only an owner or an admin can decide.");
    if (action.awaits !== "approval") {
      return h(
        "div.buttons",
        button("Revoke the approval", () => decide(action, "revoke")),
      );
    }
    const label = "Reason for a denial (optional)";
    const oninput = ({ target }) => reasons.set(action.id, target.value);
    return h(
      "div.buttons",
      h("input.grow", { "aria-label": label, placeholder: label, maxlength: 500, oninput }),
      button("Deny", () => decide(action, "deny", { reason: reasons.get(action.id) ?? "" })),
      button("Approve", () => approve(action), { kind: "primary" }),
    );
  }

  function request(action) {
    const { id, project, agent, awaits, created_at, expires_at } = action;
    const expiry = awaits === "approval" && ` · expires in ${duration(unix(expires_at) - now())}`;
    const reason = action.request.reason?.replace(/\s+/g, " ");
    return h(
      "section.card.request",
      { key: id, "aria-label": `Request for ${project}` },
      h(
        "header",
        h("h2", h("a", { href: serviceLink(project) }, project)),
        badge("pending", AWAITED[awaits]),
      ),
      h(
        "div.answer",
        h("p.muted", h("bdi", agent), ` · ${action.tool} · ${ago(created_at)}`, expiry),
        reason &&
          h("figure", h("figcaption.muted", "The agent's own words"), h("blockquote", reason)),
        effects(action),
        problemNotice(problems.get(id)),
      ),
      h("footer", decision(action)),
    );
  }

  function describe() {
    const pending = look("actions?pending=true", REFRESH_SECONDS);
    const latest = look("actions?limit=50", REFRESH_SECONDS);
    const ended = latest.data?.actions.filter((action) => !action.awaits) ?? [];
    return [
      heading("Approvals"),
      loaded(pending, ({ actions }) =>
        actions.length ? actions.toReversed().map(request) : nothingAsked(),
      ),
      ended.length > 0 && card("Earlier", null, endedTable(ended)),
    ];
  }

  return { describe };
}

function effects({ changes, request, tool }) {
  const consequences = [
    request.acknowledge_disruption && "A copy may be restarted.",
    tool.startsWith("database.") && "A database keeps what it is given.",
    changes.some(({ field }) => GROWTH.test(field)) &&
      "While policy.vertical is on, automation resizes copies unasked, up to the maxima.",
  ];
  return h(
    "div.effects",
    h("p.muted", "What would change"),
    changeList(changes),
    consequences.map((text) => text && h("p", text)),
  );
}

function nothingAsked() {
  const help =
    "When an agent asks to scale or resize a service, nothing changes until it is approved here.";
  return h("div.card", empty("Nothing awaits approval", help));
}

function endedTable(actions) {
  const columns = [
    ["Asked", (action) => [time(action.created_at), h("p.muted", action.agent)]],
    ["Service", (action) => h("a", { href: serviceLink(action.project) }, action.project)],
    ["Changes", (action) => changeList(action.changes)],
    ["Outcome", (action) => [badge(action.status), h("p.muted", sentence(action.message))]],
    ["Approved by", (action) => action.approval?.by ?? "Nobody"],
  ];
  return table(columns, actions, (action) => action.id);
}
