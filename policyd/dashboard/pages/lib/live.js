// The overview's stream: each service's row, policyd's clock, and whether it can be heard.

import { path } from "./api.js";
import { outdate } from "./resources.js";
import { redraw } from "./screen.js";
import { session, setSession } from "./session.js";
import { keepOpen } from "./stream.js";

const SILENCE_MS = 12_000; // Two of its heartbeats, and a little.

export const live = {};
let close = () => {};
let heard = { now: Date.now() / 1000, at: performance.now() };

/** By policyd's clock. It stands still while policyd is lost, so that nothing is made up. */
export function now() {
  return heard.now + (live.isLost ? 0 : (performance.now() - heard.at) / 1000);
}

/** Follows one service, or all. */
export function follow(service) {
  unfollow();
  let unread, seen;

  function take(line) {
    heard = { now: line.now, at: performance.now() };
    for (const row of line.services ?? []) {
      live.rows.set(row.name, row);
      seen?.add(row.name);
    }
    for (const name of line.removed ?? []) live.rows.delete(name);
    if (line.complete) {
      for (const name of live.rows.keys()) if (!seen.has(name)) live.rows.delete(name);
      seen = null;
      live.isComplete = true;
    }
    if (live.isLost || "approvals" in line || (service && line.services)) outdate();
    const { gateway = live.gateway, approvals = live.approvals } = line;
    Object.assign(live, { gateway, approvals, isLost: false, problem: null });
  }

  close = keepOpen(service ? path`overview?service=${service}` : "overview", {
    silenceMs: SILENCE_MS,
    onOpen() {
      unread = "";
      seen = new Set();
    },
    onText(text) {
      const lines = (unread + text).split("\n");
      unread = lines.pop();
      for (const line of lines) take(JSON.parse(line));
      redraw();
    },
    onEnd(problem) {
      Object.assign(live, { problem, isLost: problem?.status !== 404 });
      // The dashboard's port closes with its last session, and then no 401 can come.
      if (Date.parse(session?.expires_at) < Date.now()) setSession(null);
      redraw();
    },
  });
}

export function unfollow() {
  close();
  Object.assign(live, { rows: new Map(), isComplete: false, problem: null });
}
