// Each wake: its cause, and where its time went.

import { h } from "../lib/dom.js";
import { brief, capital, duration } from "../lib/words.js";
import { badge, empty, icon, phrase, sentence, time } from "./basics.js";

const PHASES = {
  admission: "Until there was room for it",
  dependencies: "Until what it depends on was ready",
  start: "Until its process or container had begun",
  readiness: "Until it passed its probe",
  release: "Until the gateway let the held traffic through",
};

/** A request or connection. Each part is isolated, so that none can reorder another. */
export function callView({ method, path, source, user_agent }) {
  const origin = [source && `from ${source}`, source && user_agent && " · ", h("bdi", user_agent)];
  return [
    h("p.call", { title: path }, method ? [h("b", method), " ", h("bdi", path)] : "A connection"),
    h("p.muted.origin", { title: user_agent }, origin),
  ];
}

export function causeView({ call, text }) {
  return call ? callView(call) : h("p.cause", phrase(text));
}

export function phaseLegend() {
  const entry = ([phase, title]) =>
    h("li", { title }, h("i", { "data-key": phase }), capital(phase));
  return h("ul.legend", Object.entries(PHASES).map(entry));
}

/** The bars share one scale. The wake with the id `openId` begins unfolded. */
export function wakeList(wakes, openId) {
  if (!wakes.length) {
    return empty(
      "No wakes yet",
      "Each one will show here, with its cause and where its time went.",
    );
  }
  const longest = Math.max(...wakes.map((wake) => wake.seconds));
  const item = (wake) =>
    h(
      "details.wake",
      { key: wake.id, open: wake.id === openId },
      summary(wake, longest),
      waterfall(wake),
    );
  return h("div.wakes", wakes.map(item));
}

const share = (seconds, whole) => `${whole ? (100 * seconds) / whole : 0}%`;

function summary(wake, longest) {
  const bar = (phase) =>
    wake.phases[phase] > 0 &&
    h("i", { "data-key": phase, style: { width: share(wake.phases[phase], longest) } });
  const outcome = wake.outcome !== "ready" && badge(wake.outcome, wake.outcome.replace("_", " "));
  return h(
    "summary",
    icon("chevron"),
    time(wake.at),
    h("div.who", causeView(wake.cause)),
    h("div.bars", outcome || Object.keys(PHASES).map(bar)),
    h("span.number.strong", brief(wake.seconds)),
  );
}

function waterfall(wake) {
  let elapsed = 0;
  const step = ([phase, title]) => {
    const seconds = wake.phases[phase];
    const style = { left: share(elapsed, wake.seconds), width: share(seconds, wake.seconds) };
    elapsed += seconds;
    return h(
      "div.step",
      { title, "data-phase": phase },
      h("span", capital(phase)),
      h("div.track", seconds !== null && h("i", { "data-key": phase, style })),
      seconds === null
        ? h("span.number.unavailable", "not seen")
        : h("span.number", brief(seconds)),
    );
  };
  const remarks = [
    wake.reason && sentence(wake.reason),
    wake.thawed && "It was thawed.",
    wake.awake_seconds !== null && `Awake for ${duration(wake.awake_seconds)} after it.`,
  ];
  return h(
    "div.waterfall",
    h(
      "div.muted.remarks",
      remarks.map((remark) => remark && h("p", remark)),
    ),
    h("div.steps", Object.entries(PHASES).map(step)),
  );
}
