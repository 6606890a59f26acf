// What has been typed into a form, from the first key until policyd has accepted it.

import { call } from "./api.js";
import { outdate } from "./resources.js";
import { redraw } from "./screen.js";

const PATIENCE_MS = 30_000;

export const valueAt = (object, field) => field.split(".").reduce((at, key) => at?.[key], object);

export class Draft {
  /** By the request's field, such as "policy.idle.enabled". */
  edits = new Map();
  /** The settings as they were at the first edit. The request expects their revision. */
  base = null;
  /** After a conflict, the settings as they were before it. */
  overtaken = null;
  problem = null;
  isSending = false;
  /** What the form calls each field that it has shown. */
  labels = new Map();
  #unanswered = null;

  constructor(route) {
    this.route = route;
  }

  edit(field, value, current) {
    this.base ??= current;
    this.edits.set(field, value);
  }

  discard() {
    this.edits.clear();
    this.base = this.overtaken = this.problem = this.#unanswered = null;
  }

  errorOf(field) {
    return this.problem?.errors.find((error) => error.field === field)?.message;
  }

  async submit(method, route, request) {
    const body = { ...request, expected_revision: this.base.revision };
    const text = JSON.stringify(body);
    // The first try may have arrived. With its key, a second cannot be carried out as well.
    const key = this.#unanswered?.text === text ? this.#unanswered.key : newKey();
    const sent = new Map(this.edits);
    Object.assign(this, { isSending: true, problem: null, overtaken: null });
    redraw();
    try {
      await call(method, route, {
        body: { ...body, idempotency_key: key },
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      this.#accepted(sent);
    } catch (problem) {
      this.#unanswered = problem.isUnanswered ? { text, key } : null;
      if (problem.status === 409) await this.#catchUp();
      this.problem = problem;
    } finally {
      this.isSending = false;
      outdate();
    }
  }

  /** What was typed while the request was on its way stays. */
  #accepted(sent) {
    for (const [field, value] of sent)
      if (this.edits.get(field) === value) this.edits.delete(field);
    if (!this.edits.size) this.discard();
  }

  /** The conflict is shown with what changed, so that the next try is an informed one. */
  async #catchUp() {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const current = await call("GET", this.route, { signal }).catch(() => this.base);
    if (this.base && current.revision !== this.base.revision) {
      Object.assign(this, { overtaken: this.base, base: current });
    }
  }
}

function newKey() {
  return `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}
