// What a page reads from the API. It is fetched for as long as the page keeps looking at it.

import { call } from "./api.js";
import { redraw } from "./screen.js";

const RETRY_SECONDS = 2;
const PATIENCE_MS = 15_000;

const resources = new Map();

/** Gives {data, problem} at once, and fetches again if that is outdated or `seconds` old. */
export function look(route, seconds = Infinity) {
  if (!resources.has(route)) resources.set(route, { outdated: true });
  const resource = resources.get(route);
  const age = (performance.now() - resource.at) / 1000;
  const isDue = resource.outdated || age > (resource.problem ? RETRY_SECONDS : seconds);
  if (isDue && !resource.loading) load(route, resource);
  return resource;
}

export function outdate() {
  for (const resource of resources.values()) resource.outdated = true;
  redraw();
}

export function forget() {
  resources.clear();
}

async function load(route, resource) {
  Object.assign(resource, { loading: true, outdated: false });
  try {
    resource.data = await call("GET", route, { signal: AbortSignal.timeout(PATIENCE_MS) });
    resource.problem = null;
  } catch (problem) {
    resource.problem = problem;
  }
  Object.assign(resource, { loading: false, at: performance.now() });
  redraw();
}
