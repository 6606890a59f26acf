// A service's output, as it is written.

import { path } from "../lib/api.js";
import { h, isSelected } from "../lib/dom.js";
import { redraw } from "../lib/screen.js";
import { keepOpen } from "../lib/stream.js";
import { counted } from "../lib/words.js";
import { card, empty, problemNotice } from "../parts/basics.js";

const MAX_LINES = 1000;
const MAX_LINE_LENGTH = 2000;
const COLOURS = /\x1b\[[\d;]*m|\r$/g;

export function logsTab(name) {
  let closeStream = null;
  let lines = [];
  let unfinished = "";
  let serial = 0;
  let shown = [];
  let problem = null;

  const lineOf = (text, key) => {
    const cut = text.length > MAX_LINE_LENGTH;
    return h("div", { key }, text.slice(0, MAX_LINE_LENGTH).replace(COLOURS, ""), cut && "…");
  };

  const listener = {
    onOpen() {
      [lines, unfinished, problem] = [[], "", null];
    },
    onText(text) {
      const parts = (unfinished + text).split("\n");
      unfinished = parts.pop().slice(0, MAX_LINE_LENGTH + 1);
      const added = parts.slice(-MAX_LINES).map((part) => lineOf(part, serial++));
      lines = [...lines, ...added].slice(-MAX_LINES);
      redraw();
    },
    onEnd(refusal) {
      problem = refusal;
      redraw();
    },
  };

  function describe({ runtime }) {
    if (runtime === "upstream") {
      return h("div.card", empty("Its output is elsewhere", "Something else runs an upstream."));
    }
    closeStream ??= keepOpen(path`services/${name}/logs?follow=true&lines=${MAX_LINES}`, listener);
    // It is laid out from the bottom, so scrollTop is 0 at the newest line.
    const view = document.getElementById("log");
    const isBeingRead = view && (view.scrollTop < -8 || isSelected(view));
    if (!isBeingRead)
      shown = unfinished ? [...lines, lineOf(unfinished, serial)].slice(-MAX_LINES) : lines;
    const status = isBeingRead
      ? "Paused while you read"
      : `Following the last ${counted(MAX_LINES, "line")}`;
    const props = {
      id: "log",
      role: "log",
      tabindex: 0,
      "aria-label": "Output",
      "aria-live": "off",
      onscroll: redraw,
    };
    return card(
      "Logs",
      h("span.muted", status),
      problemNotice(problem),
      shown.length
        ? h("div.log", props, h("div", shown))
        : empty("No output yet", "What its copies write will show here. Looking does not wake it."),
    );
  }

  function close() {
    closeStream?.();
    closeStream = null;
  }

  return { describe, close };
}
