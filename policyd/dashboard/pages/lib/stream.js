// A reply that lasts, opened again whenever it ends.

import { send } from "./api.js";

const RETRY_MS = [250, 500, 1000, 2000];

/**
 * Gives a function that closes it. While the tab is hidden it is let go,
 * since a browser has only six connections to a host for all its tabs.
 */
export function keepOpen(route, { onOpen, onText, onEnd, silenceMs }) {
  let attempt, timer;
  let failures = 0;

  async function open() {
    const own = (attempt = new AbortController());
    const expectMore = () => {
      clearTimeout(timer);
      if (silenceMs) timer = setTimeout(() => own.abort(), silenceMs);
    };
    let problem = null;
    try {
      expectMore();
      const reply = await send("GET", route, { signal: own.signal });
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      onOpen();
      for (let part; !(part = await reader.read()).done && own === attempt;) {
        if (silenceMs) failures = 0;
        expectMore();
        onText(part.value);
      }
    } catch (error) {
      if (error.status) problem = error;
    }
    if (own !== attempt) return;
    release();
    timer = setTimeout(open, RETRY_MS[failures++] ?? RETRY_MS.at(-1));
    onEnd(problem); // Last, since it may close the stream for good.
  }

  function release() {
    clearTimeout(timer);
    attempt?.abort();
    attempt = null;
  }

  function followVisibility() {
    release();
    if (!document.hidden) open();
  }

  document.addEventListener("visibilitychange", followVisibility);
  followVisibility();
  return () => {
    document.removeEventListener("visibilitychange", followVisibility);
    release();
  };
}
