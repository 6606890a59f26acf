// Every service: its state and why, what last woke it, and when it was awake.

import { path } from "../lib/api.js";
import { h, remembered } from "../lib/dom.js";
import { live, now } from "../lib/live.js";
import { look } from "../lib/resources.js";
import { changing } from "../lib/screen.js";
import { ago, brief, capital, counted, duration, number, percent, sum } from "../lib/words.js";
import { badge, choice, empty, figures, heading, icon, loaded } from "../parts/basics.js";
import { phrase, savings, sentence, serviceLink, unavailable } from "../parts/basics.js";
import { measure, rangeChoice, rangeFor, rangeLabel, strip } from "../parts/timeline.js";
import { wakeList } from "../parts/wakes.js";

const MANY = 100;
const REDRAW_OF_MANY_SECONDS = 30;
const LEAST_ROW_HEIGHT = 60;
const isPreview = (name) => name.includes(".");
const needsAttention = (row) =>
  row.state === "failed" || row.warnings.length > 0 || row.approvals > 0;
const FILTERS = {
  All: () => true,
  Awake: (row) => ["awake", "waking", "draining"].includes(row.state),
  Asleep: (row) => row.state === "asleep",
  Attention: needsAttention,
};

// They outlast a visit to a service.
let search = "";
let filter = "All";
let unfolded = null;

export function overview() {
  const rows = [...live.rows.values()];
  if (!live.isComplete && !rows.length) return [heading("Services"), h("p.loading", "Loading…")];
  if (!rows.length) return [heading("Services"), h("div.card", noServices())];
  const range = rangeFor(rows);
  const shown = rows.filter(FILTERS[filter]).filter(matches).sort(byProject);
  return [
    h("h1.unseen", "Services"),
    h("div.card", totals(rows, range)),
    toolbar(rows, range),
    h(
      "div.card",
      shown.length
        ? list(shown, range)
        : empty("No service matches", "Try another search or filter."),
    ),
  ];
}

function noServices() {
  const how = ["Add one to wakegate.toml and run ", h("code", "wakegate reload")];
  return empty("No services yet", how, ". It will show here at once.");
}

function matches({ name, routes }) {
  const wanted = search.trim().toLowerCase();
  return [name, ...routes].some((text) => text.toLowerCase().includes(wanted));
}

/** A preview is named PROJECT.NAME, and follows its project. */
function byProject(one, other) {
  return one.name.replace(".", " ") < other.name.replace(".", " ") ? -1 : 1;
}

function totals(rows, range) {
  const times = rows.filter((row) => row.timeline).map((row) => measure(row.timeline, range));
  const known = sum(times, (each) => each.known);
  const resting =
    known > 0 ? percent(1 - sum(times, (each) => each.awakeSeconds) / known) : unavailable();
  const savers = rows.filter((row) => row.saved_gib_hours !== null);
  const saved = sum(
    savers,
    (row) => row.saved_gib_hours + (row.saving_gib * Math.max(0, now() - row.at)) / 3600,
  );
  const wakes = rows.filter((row) => row.last_wake?.outcome === "ready");
  const median = wakes.map((row) => row.last_wake.seconds).sort((a, b) => a - b)[wakes.length >> 1];
  return figures([
    [
      "Asleep now",
      [
        number(rows.filter(FILTERS.Asleep).length),
        h("small", ` of ${counted(rows.length, "service")}`),
      ],
    ],
    [`Not running, last ${rangeLabel(range)}`, [resting, known > 0 && h("small", " of the time")]],
    ["Memory saved so far", savers.length ? savings(saved) : unavailable()],
    ["Median last wake", wakes.length ? brief(median) : h("small", "No wakes yet")],
  ]);
}

function toolbar(rows, range) {
  const options = Object.entries(FILTERS).map(([name, passes]) => [
    name,
    [name, " ", h("span.count", number(rows.filter(passes).length))],
  ]);
  const label = "Search by name or host";
  const oninput = changing(({ target }) => (search = target.value));
  return h(
    "div.toolbar",
    h("input", { type: "search", "aria-label": label, placeholder: label, value: search, oninput }),
    choice("Filter", options, filter, (value) => (filter = value)),
    h("span.grow"),
    rangeChoice(range),
  );
}

function list(rows, range) {
  const near = (scrollY + 2 * innerHeight) / LEAST_ROW_HEIGHT;
  const seconds = Math.min(rows.length, near) > MANY ? REDRAW_OF_MANY_SECONDS : 1;
  const stamp = `${range} ${Math.floor(now() / seconds)}`;
  const item = (row, index) => {
    if (index > near) return remembered(row, "far", () => distant(row));
    const isMoving = row.name === unfolded?.name || row.sleeps_at;
    return isMoving ? service(row, range) : remembered(row, stamp, () => service(row, range));
  };
  const titles = ["Service", "State, and why", "Last woken by", `Awake, last ${rangeLabel(range)}`];
  return [
    h(
      "div.row.titles",
      { "aria-hidden": true },
      titles.map((title) => h("span", title)),
    ),
    h("ul.services", { "data-services": live.isComplete && rows.length }, rows.map(item)),
  ];
}

/** Enough for the keyboard and the browser's search. Scrolling towards it fills it in. */
function distant(row) {
  return frame(row, h("div.row", nameOf(row), capital(row.state)));
}

function service(row, range) {
  const tags = [
    row.desired > 1 && h("span.tag", `${row.ready} of ${row.desired} copies`),
    row.operation && h("span.tag", "changing"),
    row.warnings.length > 0 && h("span.tag.warn", counted(row.warnings.length, "warning")),
    row.approvals > 0 && h("a.tag.warn", { href: "#/approvals" }, `${row.approvals} to approve`),
  ];
  const why = h("p.muted.why", { title: row.why }, reason(row));
  const state = h("div", h("p", badge(row.state), tags), why);
  return frame(
    row,
    h("div.row", nameOf(row), state, lastWake(row), strip(row.timeline, range)),
    row.name === unfolded?.name && h("div.unfolded", latestWakes(row.name)),
  );
}

function frame({ name, state }, ...content) {
  const marks = { "data-service": name, "data-state": state, "data-preview": isPreview(name) };
  return h("li", { key: name, ...marks }, content);
}

function nameOf({ name, routes }) {
  const link = h("a.strong", { href: serviceLink(name) }, name);
  return h(
    "div.name",
    h("p.line", link, isPreview(name) && h("span.tag", "preview")),
    h("p.muted.line", { title: routes.join(", ") }, routes.join(", ")),
  );
}

/** The countdown in `why` is as old as the row. */
function reason({ why, sleeps_at, warnings, kept_by }) {
  if (!sleeps_at || warnings.length) return sentence(why);
  const countdown = `Sleeps in ${duration(Math.ceil(sleeps_at - now()))}`;
  return kept_by ? [`${countdown}; kept awake by `, phrase(kept_by)] : countdown;
}

function lastWake({ name, last_wake: wake }) {
  if (!wake) return h("p.muted.woken", "No wakes yet");
  const ending =
    wake.outcome === "ready" ? `in ${brief(wake.seconds)}` : wake.outcome.replace("_", " ");
  const props = {
    title: wake.cause,
    "aria-expanded": String(name === unfolded?.name),
    onclick: changing(() => (unfolded = name === unfolded?.name ? null : { name })),
  };
  return h(
    "button.woken",
    props,
    icon("chevron"),
    h("span.line", wake.kind === "command" ? phrase(wake.cause) : wake.cause),
    h("span.muted.line", `${capital(ago(wake.at))}, ${ending}`),
  );
}

function latestWakes(name) {
  const latest = look(path`services/${name}/wakes?limit=3`, 2);
  return loaded(latest, ({ wakes }) => wakeList(wakes, (unfolded.openId ??= wakes[0]?.id)));
}
