// What surrounds every page: the navigation, and word of what is wrong with the whole.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live, now } from "../lib/live.js";
import { isOperator, session, setSession } from "../lib/session.js";
import { clock } from "../lib/words.js";
import { button, icon, notice, phrase, problemNotice } from "../parts/basics.js";

let failedSignOut = null;

export function shell(section, key, content) {
  const link = (name, label, extra) =>
    h("a", { href: `#/${name}`, "aria-current": name === section && "page" }, label, extra);
  const who = isOperator() ? "Operator" : [h("bdi", session.name), ` · ${session.role}`];
  return [
    button("Skip to the content", () => document.querySelector("main").focus(), { kind: "skip" }),
    h(
      "header.top",
      h(
        "a.brand",
        { href: "#/" },
        h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }),
        "Wakegate",
      ),
      h(
        "nav",
        { "aria-label": "Main" },
        link("services", "Services"),
        link(
          "approvals",
          "Approvals",
          live.approvals > 0 && [" ", h("span.pending", live.approvals)],
        ),
        link("usage", "Usage"),
        isOperator() && link("fleet", "Fleet"),
      ),
      h("span.muted.line.who", who),
      button("Sign out", signOut, { kind: "quiet" }),
    ),
    live.isLost && lost(),
    h("main.stack", { key, tabindex: -1, "data-lost": live.isLost }, troubles(), content),
  ];
}

/** The secret is forgotten only once policyd has ended it, so that nobody is told so falsely. */
async function signOut() {
  failedSignOut = await call("DELETE", "session").then(
    () => setSession(null),
    (problem) => session && problem, // With none left, it had ended already.
  );
}

function lost() {
  const since = live.isComplete && `This is how things stood at ${clock(now())}. `;
  const cause = live.problem && [phrase(live.problem.message), ". "];
  const text = h("p", h("b", "The connection to policyd is lost. "), cause, since, "Reconnecting…");
  return h("div.lost", { role: "alert" }, icon("alert"), text);
}

function troubles() {
  const { connected, problems = [] } = live.gateway ?? {};
  return [
    problemNotice(failedSignOut),
    connected === 0 && notice("busy", "No gateway is connected, so no traffic can wake a service."),
    problems.map((problem) => notice("busy", phrase(problem))),
  ];
}
