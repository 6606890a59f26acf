// Chooses the page by the address, such as #/services/blog/logs.

import { printable } from "./lib/dom.js";
import { follow, unfollow } from "./lib/live.js";
import { forget } from "./lib/resources.js";
import { redraw, show } from "./lib/screen.js";
import { onSession, session } from "./lib/session.js";
import { capital } from "./lib/words.js";
import { approvalsPage } from "./views/approvals.js";
import { fleet } from "./views/fleet.js";
import { overview } from "./views/overview.js";
import { servicePage } from "./views/service.js";
import { shell } from "./views/shell.js";
import { signIn, signInPage } from "./views/sign-in.js";
import { usage } from "./views/usage.js";

const PAGES = {
  services: (name) => (name ? servicePage(name) : { describe: overview }),
  approvals: approvalsPage,
  usage: () => ({ describe: usage }),
  fleet: () => ({ describe: fleet }),
};
const CODE = "#code=";

let place = {};
let page = null;

function route() {
  const [, wanted, name, tab] = location.hash.split("/");
  const section = Object.hasOwn(PAGES, wanted) ? wanted : "services";
  const service = (section === "services" && name) || null;
  const before = place;
  place = { section, service, tab, key: `${section}/${service}` };
  if (place.key !== before.key) {
    page?.leave?.();
    forget();
    if (service !== before.service) listen();
    page = PAGES[section](service);
    document.title = `${printable(service ?? capital(section))} · Wakegate`;
    scrollTo(0, 0);
  }
  redraw();
  if (before.key && place.key !== before.key) {
    requestAnimationFrame(() => document.querySelector("main").focus({ preventScroll: true }));
  }
}

function listen() {
  if (session) follow(place.service);
  else unfollow();
}

async function navigate() {
  if (location.hash.startsWith(CODE)) {
    const code = location.hash.slice(CODE.length);
    history.replaceState(null, "", "#/");
    await signIn(code);
  }
  route();
}

// The page itself stays, so what was typed is still there after signing in again.
onSession(() => {
  if (!page) return;
  page.leave?.();
  document.querySelector("dialog").close();
  forget();
  listen();
  redraw();
});
addEventListener("hashchange", navigate);
await navigate();
show(() => (session ? shell(place.section, place.key, page.describe(place.tab)) : signInPage()));
