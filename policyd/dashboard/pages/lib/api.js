// Calls to policyd's REST API.

import { session, setSession } from "./session.js";

export class Problem extends Error {
  constructor({ status, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, errors });
  }

  /** The request may have been carried out all the same. */
  get isUnanswered() {
    return !this.status;
  }
}

/** A template tag that escapes its values: path`services/${name}`. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Gives the reply's JSON, or throws a Problem. */
export async function call(method, route, options) {
  const reply = await send(method, route, options);
  return reply.json().catch(unanswered);
}

export async function send(method, route, { body, signal, secret = session?.secret } = {}) {
  const reply = await fetch(`../api/v1/${route}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" },
    cache: "no-store",
  }).catch(unanswered);
  if (reply.ok) return reply;
  // Any other error is a proxy's, which says nothing of what policyd did.
  if (!reply.headers.get("Content-Type")?.startsWith("application/problem+json")) unanswered();
  if (reply.status === 401 && secret === session?.secret) setSession(null);
  throw new Problem(await reply.json().catch(unanswered));
}

function unanswered() {
  throw new Problem({ detail: "policyd did not answer." });
}
