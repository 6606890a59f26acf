// The whole page is described anew after any change, at most once a frame.

import { draw } from "./dom.js";

let describe = () => null;
let due = false;

export function show(page) {
  describe = page;
  setInterval(redraw, 1000); // Ages and countdowns move by themselves.
  addEventListener("scroll", redraw);
  redraw();
}

/** A hidden tab gets no frames, and so neither draws nor fetches. */
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw(document.getElementById("app"), [describe()]);
  });
}

/** An event handler that changes what is shown. */
export function changing(change) {
  return (event) => {
    change(event);
    redraw();
  };
}
