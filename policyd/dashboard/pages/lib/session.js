// Who is signed in. The secret is kept for this origin alone, and is sent by no browser unasked.

const KEY = `wakegate session ${location.pathname}`;
const listeners = [];

export let session = stored();
export let hasEnded = false;

export const isOperator = () => session.role === "operator";
export const mayChange = () => session.role !== "member";

export function onSession(listener) {
  listeners.push(listener);
}

export function setSession(next) {
  if (next) localStorage.setItem(KEY, JSON.stringify(next));
  else localStorage.removeItem(KEY);
  adopt();
}

function stored() {
  return JSON.parse(localStorage.getItem(KEY));
}

function adopt() {
  session = stored();
  hasEnded = !session;
  for (const listener of listeners) listener();
}

// Another tab has signed in or out.
addEventListener("storage", (event) => event.key === KEY && adopt());
