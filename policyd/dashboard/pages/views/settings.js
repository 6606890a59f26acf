// Sleep, scaling and size. The checks are policyd's, and its refusals show beside their fields.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { Draft } from "../lib/draft.js";
import { look } from "../lib/resources.js";
import { isOperator, mayChange } from "../lib/session.js";
import { empty, loaded, notice } from "../parts/basics.js";
import { fieldsOf, form, typed } from "../parts/fields.js";

export function settingsTab(name) {
  const route = path`projects/${name}/scaling`;
  const [scaling, size] = [new Draft(route), new Draft(route)];
  const scale = () => scaling.submit("PUT", route, scalingRequest(scaling));
  const resize = () => size.submit("POST", path`projects/${name}/resize`, resizeRequest(size));

  const forms = (view) => {
    const fields = fieldsOf(scaling, { ...view, copies: view.desired_copies });
    const sections = [
      view.kind !== "worker" && sleep(fields),
      copies(fields),
      confirmations(fields, view.kind),
    ];
    return [
      !mayChange() &&
        notice("off", "Members can look. Only an owner or an admin can change these."),
      form(scaling, "Save", scale, sections),
      form(size, "Resize", resize, limits(fieldsOf(size, view), view.kind)),
    ];
  };

  return (row) => (row.runtime === "upstream" ? nothingToSet() : loaded(look(route), forms));
}

function nothingToSet() {
  const why = "Something else runs an upstream, so Wakegate cannot stop, scale or resize it.";
  return h("div.card", empty("There is nothing to set here", why));
}

function withEdits(request, { edits }) {
  for (const [field, value] of edits) {
    const keys = field.split(".");
    const last = keys.pop();
    keys.reduce((table, key) => (table[key] ??= {}), request)[last] = typed(value);
  }
  return request;
}

function scalingRequest(draft) {
  const request = withEdits({}, draft);
  // A confirmation that is left out of `safety` is withdrawn.
  request.safety &&= { ...draft.base.safety, ...request.safety };
  // policyd would take null for "as it is". This it refuses, and says what is allowed.
  if (request.copies === null) request.copies = "";
  // Only a freeze can be ended, and its field is hidden otherwise.
  if (request.policy?.idle?.mode === "stop") request.policy.idle.stop_after = null;
  return request;
}

function resizeRequest(draft) {
  const { memory_mb, cpu_millicores } = draft.base;
  const current = { current_memory_mb: memory_mb, current_cpu_millicores: cpu_millicores };
  return withEdits({ ...current, memory_mb, cpu_millicores }, draft);
}

function section(title, about, ...fields) {
  return h(
    "section.setting",
    h("div", h("h2", title), h("p.muted", about)),
    h("div.fields", fields),
  );
}

function sleep({ value, shows, toggle, number, select }) {
  const modes = { stop: "Stopping", freeze: "Freezing" };
  return section(
    "Sleep",
    "An idle service is put to sleep. The next request is held while it wakes.",
    toggle("policy.idle.enabled", "Sleep when idle"),
    shows(value("policy.idle.enabled"), "policy.idle.") && [
      number("policy.idle.idle_seconds", "Sleep after", "seconds", "With no traffic."),
      select("policy.idle.mode", "Sleep by", modes, "A frozen copy keeps its memory."),
      number(
        "policy.idle.wake_seconds",
        "Hold a request for",
        "seconds",
        "At most, while it wakes.",
      ),
      number("policy.idle.max_requests", "Hold up to", "requests", "Any more are refused."),
      shows(value("policy.idle.mode") === "freeze", "policy.idle.stop_after") &&
        number("policy.idle.stop_after", "Stop a frozen copy after", "seconds", null, "never"),
    ],
  );
}

function copies({ value, shows, toggle, check, number }) {
  const isOn = value("policy.enabled");
  return section(
    "Scaling",
    "A copy gets traffic once it is ready, and drains before it is removed.",
    number("copies", "Copies", "copies"),
    toggle("policy.enabled", "Scale automatically", "By what the copies use, within your bounds."),
    isOn && check("policy.horizontal", "Add and remove copies"),
    shows(
      isOn && value("policy.horizontal"),
      "policy.min_copies",
      "policy.max_copies",
      "policy.target_concurrency",
    ) && [
      number("policy.min_copies", "Fewest", "copies"),
      number("policy.max_copies", "Most", "copies"),
      number("policy.target_concurrency", "Target for each copy", "requests", null, "by CPU alone"),
    ],
    isOn &&
      check(
        "policy.vertical",
        "Grow memory and CPU",
        "A copy that cannot grow in place is replaced.",
      ),
    shows(
      isOn && value("policy.vertical"),
      "policy.max_memory_mb",
      "policy.max_cpu_millicores",
    ) && [
      number("policy.max_memory_mb", "Most memory", "MiB", null, "does not grow"),
      number("policy.max_cpu_millicores", "Most CPU", "millicores", null, "does not grow"),
    ],
  );
}

function confirmations({ value, check }, kind) {
  const isWorker = kind === "worker";
  const sleeps = value("policy.idle.enabled");
  const isAutomated = value("policy.enabled");
  const isSeveral = value("copies") > 1;
  const multiplies = isSeveral || (isAutomated && value("policy.horizontal"));
  const keepsData = kind === "database" || value("policy.idle.stateful");
  const confirm = (field, isNeeded, label, text) =>
    check(field, label, text, isNeeded && !value(field) && "needed");
  return section(
    "Confirmations",
    "Wakegate cannot see these for itself. Confirm only what is true of the app.",
    confirm(
      "safety.stateless",
      multiplies || (sleeps && !keepsData),
      "It keeps no data of its own",
      "For sleep, and for several copies. Any copy may be stopped, and what is in its memory is lost.",
    ),
    confirm(
      "safety.singleton_schedules",
      multiplies,
      "Its timers run on one copy only",
      "For several copies. It has none, or runs them only where WAKEGATE_SCHEDULES_ENABLED is true.",
    ),
    isWorker && [
      confirm("safety.concurrent_workers", multiplies, "Its copies may take jobs side by side"),
      confirm("safety.acknowledged_jobs", multiplies, "An unfinished job is given to another copy"),
    ],
    !isWorker && [
      confirm(
        "policy.idle.no_background_work",
        sleeps,
        "It does no background work",
        "For sleep, which cuts off timers and jobs between requests.",
      ),
      confirm(
        "policy.idle.stateful",
        sleeps && kind === "database",
        "It keeps data, and is safe to stop",
        "Lets one copy with a volume, or a database, sleep.",
      ),
      confirm(
        "policy.idle.with_scaling",
        sleeps && (isSeveral || isAutomated),
        "It may sleep although it is scaled",
        "All its copies sleep together, and wake together.",
      ),
    ],
  );
}

function limits({ check, number }, kind) {
  const lifting = isOperator() ? "" : " Only the operator can lift one.";
  return section(
    "Size",
    `The limits of each copy.${lifting}`,
    number("memory_mb", "Memory", "MiB", null, "no limit"),
    number("cpu_millicores", "CPU", "millicores", "1000 is one core.", "no limit"),
    check(
      "acknowledge_disruption",
      "A copy may be restarted",
      "That happens if it cannot be resized in place.",
    ),
    kind === "database" &&
      check("acknowledge_cost", "I accept the cost", "A database keeps what it is given."),
  );
}
