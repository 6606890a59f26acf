// When a service was awake.

import { h } from "../lib/dom.js";
import { now } from "../lib/live.js";
import { duration, percent, sum } from "../lib/words.js";
import { choice, unavailable } from "./basics.js";

const RANGES = [300, 900, 3600, 6 * 3600, 24 * 3600];
const RANGE_LABELS = ["5 min", "15 min", "1 h", "6 h", "24 h"];
const WIDTH = 1000;

let chosen = null;

/** Until one is chosen, the shortest that holds all that is known. */
export function rangeFor(rows) {
  const oldest = rows.reduce((at, row) => Math.min(at, row.timeline?.since ?? at), now());
  return chosen ?? RANGES.find((range) => range >= now() - oldest) ?? RANGES.at(-1);
}

export const rangeLabel = (range) => RANGE_LABELS[RANGES.indexOf(range)];

export function rangeChoice(range) {
  const options = RANGES.map((each) => [each, rangeLabel(each)]);
  return choice("Range of time", options, range, (value) => (chosen = value));
}

/** The spans that lie in the range, and the share of its known time that was awake. */
export function measure(timeline, range) {
  const end = now();
  const start = end - range;
  const clipped = (spans) =>
    spans
      .map(([from, to]) => [Math.max(from, start), to === timeline.until ? end : Math.min(to, end)])
      .filter(([from, to]) => to > from);
  const length = (spans) => sum(spans, ([from, to]) => to - from);
  const awake = clipped(timeline.awake);
  const before = timeline.since > start ? [[start, timeline.since]] : [];
  const unknown = [...before, ...clipped(timeline.unknown)];
  const known = range - length(unknown);
  return { start, awake, unknown, known, awakeSeconds: Math.min(known, length(awake)) };
}

export function strip(timeline, range) {
  if (!timeline) return h("div.timeline", unavailable());
  const { start, awake, unknown, known, awakeSeconds } = measure(timeline, range);
  const x = (time) => (((time - start) / range) * WIDTH).toFixed(1);
  const shape = (spans) =>
    spans.map(([from, to]) => `M${x(from)} 0H${x(to)}V1H${x(from)}z`).join("");
  const label = `Awake for ${duration(awakeSeconds)} of the last ${rangeLabel(range)}`;
  const box = { viewBox: `0 0 ${WIDTH} 1`, preserveAspectRatio: "none", role: "img" };
  return h(
    "div.timeline",
    { title: label },
    h(
      "svg",
      { ...box, "aria-label": label },
      h("path.asleep", { "fill-rule": "evenodd", d: shape([[start, start + range], ...unknown]) }),
      h("path.awake", { d: shape(awake) }),
    ),
    h("span.share", known > 0 && percent(awakeSeconds / known)),
  );
}

export function axis(range) {
  const marks = [`${rangeLabel(range)} ago`, `${duration(range / 2)} ago`, "now"];
  return h(
    "div.axis",
    marks.map((mark) => h("span", mark)),
  );
}

export function timelineLegend() {
  const keys = { awake: "Awake", asleep: "Not running", unknown: "Not known" };
  const entry = ([key, label]) => h("li", h("i", { "data-key": key }), label);
  return h("ul.legend", Object.entries(keys).map(entry));
}
