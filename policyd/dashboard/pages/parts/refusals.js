// policyd's refusals, which speak of keys and values, in the words of a form.

import { h } from "../lib/dom.js";
import { notice, phrase, problemNotice, sentence } from "./basics.js";

/** Keys that could not be mistaken for words. */
const KEY = /\b(?:[a-z]+(?:[._][a-z]+)+|horizontal|vertical)\b/g;
const REWORDINGS = [
  [/^(?:not set|found [^;]*); /, ""],
  [/\bset it to true\b/g, "tick this"],
  [/\bset ([\w.]+) = true\b/g, "tick $1"],
];

/** `labels` are by the request's fields, of which a key is the end. */
export function reworded(message, labels) {
  const labelled = (key) => {
    const found = [...labels].find(([field]) => `.${field}`.endsWith(`.${key}`));
    return found ? `“${found[1]}”` : key;
  };
  const plain = REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), message);
  return plain.replace(KEY, labelled);
}

/** It has every error, since one may be about a field that is not in view. */
export function refusalNotice(problem, labels) {
  if (!problem?.errors.length) return problemNotice(problem);
  const line = ({ field, message }) =>
    labels.has(field)
      ? h("p", h("b", labels.get(field)), ". ", sentence(reworded(message, labels)))
      : h("p", h("code", field), ": ", phrase(reworded(message, labels)));
  return notice("bad", h("p.strong", "Nothing was saved."), problem.errors.map(line));
}
