// The small pieces that every page is made of.

import { h } from "../lib/dom.js";
import { changing } from "../lib/screen.js";
import { capital, clock, moment, number } from "../lib/words.js";

const RING = "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11";
const ICONS = {
  sun: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  clock: `${RING}M8 5v3l2 1.5`,
  stop: "M4 4h8v8H4z",
  alert: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1",
  check: "M3 8.5l3.5 3.5L13 4.5",
  chevron: "M6 4l4 4-4 4",
};
/** Each state has a shape and a word as well as a colour. */
const LOOKS = {
  good: ["check", "ready", "succeeded"],
  awake: ["sun", "awake"],
  asleep: ["moon", "asleep", "frozen"],
  off: ["stop", "stopped", "cancelled", "denied", "revoked", "expired", "stale", "abandoned"],
  bad: ["alert", "failed", "refused", "unknown", "silent", "orphaned"],
  busy: ["clock"],
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": true },
    h("path", { d: ICONS[name] }),
  );
}

export function badge(state, label = state) {
  const tone = Object.keys(LOOKS).find((each) => LOOKS[each].includes(state, 1)) ?? "busy";
  return h("span.badge", { "data-tone": tone }, icon(LOOKS[tone][0]), capital(label));
}

/** A text of policyd's, which has commands in backticks. */
export function phrase(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

/** Not for a text that may begin with a name or a key. */
export const sentence = (text) => phrase(capital(text));

export function savings(gibHours) {
  const [amount, unit] = gibHours < 1 ? [gibHours * 1024, "MiB"] : [gibHours, "GiB"];
  return [number(amount), h("small", ` ${unit}-hours`)];
}

export const unavailable = (reason) => h("span.unavailable", { title: reason }, "unavailable");
export const time = (at) => h("time", { title: moment(at) }, clock(at));
export const serviceLink = (name, tab) =>
  `#/services/${encodeURIComponent(name)}${tab ? `/${tab}` : ""}`;

export function heading(title, ...beside) {
  return h("header.heading", h("h1", title), beside);
}

export function card(title, beside, ...content) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), beside), content);
}

export function empty(title, ...help) {
  return h("div.empty", h("p.strong", title), h("p", help));
}

export function notice(tone, ...content) {
  const props = { "data-tone": tone, role: tone === "bad" ? "alert" : "status" };
  return h("div.notice", props, icon("alert"), h("div", content));
}

export function problemNotice(problem) {
  return (
    problem &&
    notice(
      "bad",
      problem.message.split("\n").map((line) => h("p", phrase(line))),
    )
  );
}

/** An unanswered fetch needs no notice of its own while there is something to show. */
export function loaded({ data, problem }, describe) {
  if (problem && !(data && problem.isUnanswered)) return problemNotice(problem);
  return data ? describe(data) : h("p.loading", "Loading…");
}

/** `disabled` would drop the keyboard's focus. */
export function button(label, onclick, { kind = "plain", off = false, ...props } = {}) {
  const handler = changing((event) => off || onclick(event));
  const own = { type: "button", "data-kind": kind, "aria-disabled": off, onclick: handler };
  return h("button.button", { ...own, ...props }, label);
}

/** `options` are [value, label]. */
export function choice(label, options, chosen, choose) {
  const option = ([value, text]) => {
    const onclick = changing(() => choose(value));
    return h("button", { key: value, "aria-pressed": String(value === chosen), onclick }, text);
  };
  return h("div.choice", { role: "group", "aria-label": label }, options.map(option));
}

/** `items` are [label, value, remark]. */
export function figures(items) {
  const figure = ([label, value, remark]) =>
    h("div", h("dt", label), h("dd.figure", value), remark && h("dd.muted", remark));
  return h("dl.figures", items.filter(Boolean).map(figure));
}

/** `columns` are [title, cell, isNumber]. On a phone each row becomes a list. */
export function table(columns, items, keyOf) {
  const shown = columns.filter(Boolean);
  const tag = (name, isNumber) => (isNumber ? `${name}.number` : name);
  const head = ([title, , isNumber]) => h(tag("th", isNumber), { scope: "col" }, title);
  const row = (item) => {
    const cells = shown.map(([title, cell, isNumber]) =>
      h(tag("td", isNumber), { "data-title": title }, h("div", cell(item))),
    );
    return h("tr", { key: keyOf(item) }, cells);
  };
  return h("table", h("thead", h("tr", shown.map(head))), h("tbody", items.map(row)));
}

/** `entries` have `at` and `text`, and may have an `actor`. */
export function journal(entries) {
  const line = ({ at, text, actor }, index) => {
    const twins = entries.slice(index).filter((other) => other.at === at).length;
    const said = h("p", phrase(text));
    return h("li", { key: `${at} ${twins}` }, time(at), said, h("bdi.muted", actor));
  };
  return h("ol.journal", entries.map(line));
}
