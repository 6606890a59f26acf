// One service: its name, state and verbs, above one of its tabs.

import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { look, outdate } from "../lib/resources.js";
import { mayChange } from "../lib/session.js";
import { capital, counted } from "../lib/words.js";
import { badge, button, card, empty, heading, journal, loaded, notice } from "../parts/basics.js";
import { problemNotice, sentence, serviceLink } from "../parts/basics.js";
import { confirmed } from "../parts/confirm.js";
import { operationView } from "../parts/copies.js";
import { logsTab } from "./logs.js";
import { settingsTab } from "./settings.js";
import { summaryTab } from "./summary.js";

const WARNINGS = {
  stop: "Its copies drain and stop, and no traffic wakes it until it is started again.",
  restart: "Each of its copies is replaced by a new one.",
};

export function servicePage(name) {
  const logs = logsTab(name);
  const tabs = {
    summary: summaryTab(name),
    logs: logs.describe,
    activity: () => activity(name),
    settings: settingsTab(name),
  };
  const underWay = new Set();
  let problem = null;

  async function post(action, route) {
    underWay.add(action);
    problem = null;
    await call("POST", route).catch((refusal) => (problem = refusal));
    underWay.delete(action);
    outdate();
  }

  async function act(verb) {
    const question = `${capital(verb)} ${name}?`;
    if (WARNINGS[verb] && !(await confirmed(question, h("p", WARNINGS[verb]), capital(verb))))
      return;
    await post(verb, path`services/${name}/${verb}`);
  }

  function verbs({ state, sleeps }) {
    const possible = {
      [state === "stopped" ? "start" : "wake"]: state !== "awake",
      sleep: sleeps && state === "awake",
      restart: state !== "stopped",
      stop: state !== "stopped",
    };
    const one = ([verb, isPossible]) =>
      button(capital(verb), () => act(verb), {
        off: !isPossible || underWay.has(verb),
        "aria-busy": underWay.has(verb),
      });
    return h("div.buttons", Object.entries(possible).map(one));
  }

  function operation(tab) {
    const { data } = look(path`projects/${name}/scaling`);
    if (!data?.operation || (data.operation.finished_at && tab !== "settings")) return null;
    const cancel = (id) => post("cancel", path`projects/${name}/operations/${id}/cancel`);
    return h("section.card", { "aria-label": "Operation" }, operationView(data, cancel));
  }

  function describe(wanted) {
    const row = live.rows.get(name);
    const tab = Object.hasOwn(tabs, wanted) ? wanted : "summary";
    if (!row || tab !== "logs") logs.close();
    if (!row || live.problem?.status === 404) return absent(name);
    const link = (each) =>
      h(
        "a",
        { href: serviceLink(name, each), "aria-current": each === tab && "page" },
        capital(each),
      );
    const waiting = `${counted(row.approvals, "request")} of an agent`;
    return [
      heading(
        name,
        badge(row.state),
        h("span.muted.grow", row.routes.join(", ")),
        mayChange() && verbs(row),
      ),
      h("p.lead", sentence(row.why)),
      problemNotice(problem),
      row.approvals > 0 &&
        notice("busy", h("a", { href: "#/approvals" }, waiting), " to approve or deny."),
      h("nav.tabs", { "aria-label": "Service" }, Object.keys(tabs).map(link)),
      operation(tab),
      h("div.stack", { key: tab }, tabs[tab](row)),
    ];
  }

  return { describe, leave: logs.close };
}

function absent(name) {
  if (!live.isComplete && !live.problem) return h("p.loading", "Loading…");
  const back = h("a", { href: "#/" }, "See all services");
  return [heading(name), h("div.card", empty("There is no such service", back))];
}

function activity(name) {
  const none = empty(
    "Nothing has been changed yet",
    "Scalings, releases and approvals will show here.",
  );
  const entries = look(path`projects/${name}/activity`);
  return card(
    "Activity",
    null,
    loaded(entries, (data) => (data.activity.length ? journal(data.activity) : none)),
  );
}
