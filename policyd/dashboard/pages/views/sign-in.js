// The way in: a link's code, or a token, is exchanged for a session.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/screen.js";
import { hasEnded, setSession } from "../lib/session.js";
import { problemNotice } from "../parts/basics.js";

let problem = null;
let isWaiting = false;

export async function signIn(credential) {
  [problem, isWaiting] = [null, true];
  try {
    const { secret, session } = await call("POST", "session", {
      secret: encodeURIComponent(credential),
    });
    setSession({ ...session, secret });
  } catch (refusal) {
    problem = refusal;
  }
  isWaiting = false;
  redraw();
}

export function signInPage() {
  function onsubmit(event) {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim());
  }
  return h(
    "main.sign-in",
    h("img", { src: "icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", hasEnded ? "Your session has ended" : "Sign in to Wakegate"),
    problemNotice(problem),
    h("p.muted", "Run this on the server, and open the link it prints."),
    h("pre", "wakegate dashboard"),
    h(
      "form",
      { onsubmit },
      h("label.muted", { for: "token" }, "Or paste an API token"),
      h(
        "div.buttons",
        h("input.grow", { id: "token", type: "password", autocomplete: "off", required: true }),
        h("button.button", { "data-kind": "primary", "aria-busy": isWaiting }, "Sign in"),
      ),
    ),
  );
}
