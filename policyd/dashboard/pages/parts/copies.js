// The copies that are asked for, those that there are, and what each uses.

import { h } from "../lib/dom.js";
import { mayChange } from "../lib/session.js";
import { ago, brief, counted, duration, number } from "../lib/words.js";
import { badge, button, card, empty, loaded, sentence, table, unavailable } from "./basics.js";

const MAX_PIPS = 32;
/** That explains a missing share, but never a missing amount. */
const NO_LIMIT = /it has no limit for \w+(; |$)/g;
const STEPS = {
  prepare: "Preparing the release",
  command: "Running the release command",
  start: "Starting the new copies",
  drain: "Draining the old copies",
};

export function copiesCard(scaling, row) {
  return card(
    "Copies",
    scaling.data && tally(scaling.data),
    loaded(scaling, (data) => [
      data.replicas.length ? copyTable(data) : noCopies(row),
      data.blocked_reason && h("p.muted.foot", `Automation is blocked: ${data.blocked_reason}`),
    ]),
  );
}

/** The one under way, or else the last. */
export function operationView(scaling, cancel) {
  const { id, status, summary, message, step, actor, created_at, finished_at } = scaling.operation;
  return h(
    "div.operation",
    { "data-status": status },
    h("span", { role: "status" }, badge(status)),
    h(
      "div.grow",
      h("p.strong", sentence(summary)),
      h(
        "p.muted",
        h("bdi", actor),
        ` · ${ago(created_at)}`,
        !finished_at && step && ` · ${STEPS[step]}`,
      ),
      message && h("p", sentence(message)),
    ),
    !finished_at && [tally(scaling), mayChange() && button("Cancel", () => cancel(id))],
  );
}

function tally({ desired_copies: desired, applied_copies: applied }) {
  const length = Math.min(MAX_PIPS, Math.max(desired, applied));
  const pips = Array.from({ length }, (_, index) => h("i", { "data-on": index < applied }));
  return h("span.tally", h("span.pips", pips), `${desired} requested, ${applied} ready`);
}

function noCopies({ state, desired }) {
  const next = state === "asleep" && `The next wake starts ${counted(desired, "copy", "copies")}.`;
  return empty("No copy is running", next);
}

function copyTable({ replicas, observations }) {
  const copies = replicas.map((replica) => ({
    ...replica,
    sample: observations.find((each) => each.copy_id === replica.id) ?? {},
  }));
  const use = (amount, unit, share, reason) =>
    Number.isFinite(amount)
      ? [
          `${number(amount)} ${unit}`,
          share !== null && h("p.muted", `${number(share)}% of its limit`),
        ]
      : [unavailable(), reason && h("p.muted", sentence(reason.replace(NO_LIMIT, "")))];
  const cpu = ({ sample: s }) => use(s.cpu_millicores, "millicores", s.cpu_percent, s.unavailable);
  const memory = ({ sample: s }) => use(s.memory_mb, "MiB", s.memory_percent, s.unavailable);
  const age = ({ sample: s }) => [
    Number.isFinite(s.age_seconds) ? `${duration(s.age_seconds)} ago` : unavailable(),
    s.scope && h("p.muted", `from its ${s.scope}`),
  ];
  const columns = [
    ["Copy", (copy) => [h("span.strong", `#${copy.index}`), h("p.muted", copy.address)]],
    ["State", (copy) => [badge(copy.phase), !copy.ready && h("p.muted", sentence(copy.probe))]],
    [
      "Started in",
      (copy) => (copy.start_seconds === null ? unavailable() : brief(copy.start_seconds)),
    ],
    ["CPU", cpu],
    ["Memory", memory],
    ["Sampled", age],
  ];
  return table(columns, copies, (copy) => copy.id);
}
