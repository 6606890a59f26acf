// What woke a service, what keeps it awake, and how it has fared.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { now } from "../lib/live.js";
import { look } from "../lib/resources.js";
import { mayChange } from "../lib/session.js";
import { ago, brief, capital, duration, unix } from "../lib/words.js";
import { button, card, empty, loaded, phrase, serviceLink } from "../parts/basics.js";
import { copiesCard } from "../parts/copies.js";
import { axis, rangeChoice, rangeFor, strip, timelineLegend } from "../parts/timeline.js";
import { callView, causeView, phaseLegend, wakeList } from "../parts/wakes.js";
import { usageFigures } from "./usage.js";

const FEW_WAKES = 6;
const MAX_WAKES = 100;
const USAGE_SECONDS = 10;

export function summaryTab(name) {
  let limit = FEW_WAKES;
  let openId;

  function history({ wakes }) {
    openId ??= wakes[0]?.id;
    const more = wakes.length === FEW_WAKES && limit === FEW_WAKES;
    const earlier =
      more &&
      h(
        "p.foot",
        button("Show earlier wakes", () => (limit = MAX_WAKES)),
      );
    return [wakeList(wakes, openId), earlier];
  }

  return (row) => {
    const status = look(path`services/${name}`);
    const range = rangeFor([row]);
    const answer = (describe) =>
      loaded(status, ({ services }) => h("div.answer", describe(services[0])));
    const usage = look(path`usage?name=${name}`, USAGE_SECONDS);
    return [
      h(
        "div.pair",
        card("What woke it", null, answer(lastWake)),
        card("What keeps it awake", null, answer(keepers)),
      ),
      card(
        "Awake",
        rangeChoice(range),
        h("div.wide-timeline", strip(row.timeline, range), axis(range), timelineLegend()),
      ),
      card(
        "Wakes",
        phaseLegend(),
        loaded(look(path`services/${name}/wakes?limit=${limit}`), history),
      ),
      copiesCard(look(path`projects/${name}/scaling`), row),
      card("Usage", h("span.muted", "Since it was added"), usageOf(name, usage)),
    ];
  };
}

function lastWake({ last_wake: wake }) {
  if (!wake) return h("p.muted", "Nothing has woken it yet.");
  const endings = {
    ready: `ready in ${brief(wake.seconds)}`,
    under_way: "still waking",
    failed: `failed after ${brief(wake.seconds)}`,
    abandoned: `given up after ${brief(wake.seconds)}`,
  };
  return [
    h("div", causeView(wake.cause)),
    h("p.last", `${capital(ago(wake.at))}, ${endings[wake.outcome]}`),
  ];
}

function keepers({ name, state, since, sleeps_at, keepers: all }) {
  const settings = h("a", { href: serviceLink(name, "settings") }, "Turn sleep on");
  if (state !== "awake") {
    const span = since ? `has been ${state} for ${duration(now() - unix(since))}` : `is ${state}`;
    return h("p.muted", `Nothing: it ${state === "failed" ? "has failed" : span}.`);
  }
  const keeper = ({ kind, text, call, seconds }) => {
    const what =
      call && kind === "latest"
        ? callView(call)
        : h("p.cause", phrase(kind === "dependant" ? text : capital(text)));
    return h(
      "li",
      h("div.grow", what),
      seconds !== null && h("span.muted", `${duration(seconds)} ago`),
    );
  };
  const left = sleeps_at && unix(sleeps_at) - now();
  const countdown =
    left > 0
      ? ["Sleeps in ", h("b", duration(Math.ceil(left))), " if nothing more comes"]
      : "About to sleep";
  return [
    h("ul.keepers", all.map(keeper)),
    sleeps_at && h("p.last", { role: "timer" }, countdown),
    mayChange() && all.some(({ key }) => key === "idle.enabled") && h("p.last", settings),
  ];
}

function usageOf(name, usage) {
  const none = empty("It is not measured", "Wakegate measures only what it runs.");
  if (usage.problem?.status === 404) return none;
  return loaded(usage, ({ services }) => {
    const own = services.filter((each) => each.name === name && !each.retired_at);
    return own.length ? usageFigures(own) : none;
  });
}
