// What the services have used, saved and cost.

import { path } from "../lib/api.js";
import { h, remembered } from "../lib/dom.js";
import { now } from "../lib/live.js";
import { look } from "../lib/resources.js";
import { counted, duration, moment, number, sum } from "../lib/words.js";
import { choice, empty, figures, heading, loaded, notice } from "../parts/basics.js";
import { savings, serviceLink, table } from "../parts/basics.js";

const REFRESH_SECONDS = 15;
/** Each is [since, until], from today's year, month and day in UTC. */
const PERIODS = {
  Today: (y, m, d) => [Date.UTC(y, m, d), Date.UTC(y, m, d + 1)],
  "This month": (y, m) => [Date.UTC(y, m), Date.UTC(y, m + 1)],
  "Last month": (y, m) => [Date.UTC(y, m - 1), Date.UTC(y, m)],
  "All time": null,
};

let period = "All time";

export function usage() {
  const options = Object.keys(PERIODS).map((name) => [name, name]);
  const periods = choice("Period", options, period, (value) => (period = value));
  return [
    heading("Usage", h("span.muted.grow", "Days and months are in UTC"), periods),
    loaded(look(route(), REFRESH_SECONDS), (data) => remembered(data, period, () => report(data))),
  ];
}

export function usageFigures(accounts) {
  const total = (field) => sum(accounts, (account) => account[field]);
  return figures([
    ["Time awake", duration(total("awake_seconds"))],
    ["Wakes", number(total("wakes"))],
    ["Memory saved", savings(total("memory_gib_hours_saved"))],
    [
      "Charged",
      accounts.some(isCharged) ? counted(total("charged_cents"), "cent") : h("small", "No plan"),
    ],
  ]);
}

const isCharged = (account) => account.plan || account.charged_cents;

function route() {
  if (!PERIODS[period]) return "usage";
  const today = new Date(now() * 1000);
  const bounds = PERIODS[period](today.getUTCFullYear(), today.getUTCMonth(), today.getUTCDate());
  const [since, until] = bounds.map((bound) => new Date(bound).toISOString());
  return path`usage?since=${since}&until=${until}`;
}

function report({ services, whole_since }) {
  if (!services.length) {
    return h(
      "div.card",
      empty("No usage in this period", "Every service that Wakegate runs is measured."),
    );
  }
  const charges = services.some(isCharged);
  const named = ({ name, retired_at }) =>
    retired_at
      ? [name, h("span.tag", "retired")]
      : h("a.strong", { href: serviceLink(name) }, name);
  const columns = [
    ["Service", named],
    charges && ["Plan", (account) => account.plan ?? "None"],
    ["Time awake", (account) => duration(account.awake_seconds), true],
    ["Wakes", (account) => number(account.wakes), true],
    ["Memory saved", (account) => savings(account.memory_gib_hours_saved), true],
    charges && ["Cents charged", (account) => number(account.charged_cents), true],
  ];
  return [
    whole_since && notice("busy", `The ledger is whole only from ${moment(whole_since)}.`),
    h("div.card", usageFigures(services)),
    h(
      "div.card",
      table(columns, services, (account) => account.account),
    ),
  ];
}
