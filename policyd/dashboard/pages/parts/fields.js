// The inputs of a form over a draft, and what it says when policyd refuses.

import { h } from "../lib/dom.js";
import { valueAt } from "../lib/draft.js";
import { changing } from "../lib/screen.js";
import { mayChange } from "../lib/session.js";
import { button, notice, sentence } from "./basics.js";
import { refusalNotice, reworded } from "./refusals.js";

const SETTINGS = ["desired_copies", "memory_mb", "cpu_millicores", "plan", "policy", "safety"];

export const valueText = (value) => (value === null ? "unset" : String(value));

/** Text that is no number is sent as it is: policyd reads "5m", and refuses the rest in words. */
export function typed(value) {
  if (typeof value !== "string") return value;
  if (!value.trim()) return null;
  return Number.isFinite(Number(value)) ? Number(value) : value.trim();
}

/** `current` is the settings as they are now, under the names of the request's fields. */
export function fieldsOf(draft, current) {
  const value = (field) => draft.edits.get(field) ?? valueAt(current, field);

  const isRefused = (prefix) => draft.problem?.errors.some(({ field }) => field.startsWith(prefix));

  function control(tag, field, read, props, ...children) {
    const common = {
      id: field,
      disabled: !mayChange(),
      "aria-invalid": Boolean(draft.errorOf(field)),
      "aria-describedby": `${field}-help`,
      oninput: changing(({ target }) => draft.edit(field, target[read], current)),
    };
    return h(tag, { ...common, ...props }, children);
  }

  function help(field, label, text) {
    draft.labels.set(field, label);
    const error = draft.errorOf(field);
    return h(
      "div",
      { id: `${field}-help` },
      h("p.muted", text),
      error && h("p.error", sentence(reworded(error, draft.labels))),
    );
  }

  const ticked = (role) => (field, label, text, tag) =>
    h(
      "div.check",
      control("input", field, "checked", {
        type: "checkbox",
        role,
        checked: Boolean(value(field)),
      }),
      h(
        "div",
        h("label", { for: field }, label),
        tag && h("span.tag", tag),
        help(field, label, text),
      ),
    );
  const labelled = (field, label, text, input) =>
    h("div.field", h("label", { for: field }, label), input, help(field, label, text));

  return {
    value,
    check: ticked(null),
    toggle: ticked("switch"),
    /** For a group of fields that matters only if `condition` holds. An error is never hidden. */
    shows: (condition, ...prefixes) => condition || prefixes.some(isRefused),
    number(field, label, unit, text, placeholder) {
      const props = { inputmode: "decimal", autocomplete: "off", placeholder };
      const input = control("input", field, "value", {
        ...props,
        value: String(value(field) ?? ""),
      });
      return labelled(field, label, text, h("div.unit", input, h("span", unit)));
    },
    select(field, label, options, text) {
      const items = Object.entries(options).map(([key, name]) => h("option", { value: key }, name));
      return labelled(
        field,
        label,
        text,
        control("select", field, "value", { value: value(field) }, items),
      );
    },
  };
}

export function form(draft, verb, submit, ...content) {
  const isIdle = !draft.edits.size || draft.isSending;
  async function onsubmit(event) {
    const { target } = event;
    event.preventDefault();
    if (!draft.edits.size || draft.isSending) return;
    await submit();
    if (draft.problem) requestAnimationFrame(() => target.querySelector("[aria-invalid]")?.focus());
    else scrollTo(0, 0); // To its operation.
  }
  const label = draft.problem?.isUnanswered ? "Try again" : verb;
  const footer = h(
    "footer",
    { "data-edited": draft.edits.size > 0 },
    refusal(draft),
    h(
      "div.buttons",
      h(
        "span.muted.grow",
        draft.edits.size > 0 && (draft.isSending ? "Sending…" : "Not saved yet"),
      ),
      button("Discard", () => draft.discard(), { off: isIdle }),
      h("button.button", { "data-kind": "primary", "aria-disabled": isIdle }, label),
    ),
  );
  return h("form.card", { "aria-label": verb, onsubmit }, content, mayChange() && footer);
}

/** `changes` are {field, before, after}. */
export function changeList(changes) {
  const item = ({ field, before, after }) =>
    h(
      "li",
      h("code", field),
      " from ",
      h("span", valueText(before)),
      " to ",
      h("b", valueText(after)),
    );
  return h("ul.changes", changes.map(item));
}

function refusal({ problem, overtaken, base, labels }) {
  if (overtaken) {
    const changes = SETTINGS.flatMap((key) => differences(key, overtaken[key], base[key]));
    return notice(
      "bad",
      h("p.strong", "The service was changed while you were editing, so nothing was saved."),
      changeList(changes),
      h("p", "What you typed is kept. Send it again to apply it on top of that."),
    );
  }
  if (problem?.isUnanswered) {
    return notice(
      "bad",
      "No answer came, so this may or may not be saved. It is safe to try again.",
    );
  }
  return refusalNotice(problem, labels);
}

function differences(field, before, after) {
  if (before?.constructor !== Object) return before === after ? [] : [{ field, before, after }];
  return Object.keys(before).flatMap((key) =>
    differences(`${field}.${key}`, before[key], after[key]),
  );
}
