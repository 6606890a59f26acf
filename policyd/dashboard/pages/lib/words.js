// Numbers and times, as people read them.

import { now } from "./live.js";

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

/** From RFC 3339, or from Unix seconds. */
export const unix = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);
export const moment = (time) => MOMENT.format(unix(time) * 1000);
export const number = (value) => (Math.abs(value) < 10 ? SMALL : WHOLE).format(value);
export const counted = (count, one, many = `${one}s`) =>
  `${WHOLE.format(count)} ${count === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);

export function clock(time) {
  const date = new Date(unix(time) * 1000);
  const isToday = date.toDateString() === new Date(now() * 1000).toDateString();
  return isToday ? CLOCK.format(date) : `${DAY.format(date)}, ${CLOCK.format(date)}`;
}

export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** For the time that a wake takes. */
export function brief(seconds) {
  if (seconds < 0.9995) return `${seconds < 0.0001 ? "<0.1" : number(seconds * 1000)} ms`;
  return seconds < 60 ? `${seconds.toFixed(seconds < 10 ? 2 : 1)} s` : duration(seconds);
}

export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const pair = (size, unit, smallSize, smallUnit) => {
    const rest = Math.floor((whole % size) / smallSize);
    return `${Math.floor(whole / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
  };
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return pair(60, "min", 1, "s");
  return whole < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

export function ago(time) {
  const seconds = now() - unix(time);
  return seconds < 60 ? "just now" : `${duration(seconds - (seconds % 60))} ago`;
}
