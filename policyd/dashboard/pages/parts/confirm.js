// A question that must be answered before something is done.

import { draw, h } from "../lib/dom.js";
import { button } from "./basics.js";

export function confirmed(question, details, verb) {
  const dialog = document.querySelector("dialog");
  dialog.returnValue = "";
  dialog.replaceChildren(); // Text that was selected in the last question would stay.
  draw(dialog, [
    h("h2", { id: "question" }, question),
    details,
    h(
      "div.buttons",
      button("Cancel", () => dialog.close()),
      button(verb, () => dialog.close("yes"), { kind: "primary" }),
    ),
  ]);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}
