// Formats numbers, times and labels.

import { el } from "./dom.js";

export const NAMES = { false: "False", unverified: "Unverified", rumor: "Rumor", true: "True", "non-rumor": "Not a rumor" };

export const whole = (number) => number.toLocaleString("en");
export const count = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
// A probability is never shown as 0% or 100%, because no model is certain.
export const chance = (share) => (share >= 0.995 ? ">99%" : share < 0.005 ? "<1%" : percent(share));
export const decimal = (figure) => (figure == null ? "–" : figure.toFixed(2));
export const linkTo = (cascade) => `#${new URLSearchParams({ cascade })}`;

export function span(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))}s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)}m`;
  if (seconds <= 72 * 3600) return `${Math.round(seconds / 3600)}h`;
  return seconds < 730 * 86400 ? `${Math.round(seconds / 86400)}d` : `${Math.round(seconds / 31557600)}y`;
}

export const date = (time) =>
  new Date(typeof time === "number" ? time * 1000 : time).toLocaleString("en-GB", {
    day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
  });

export function said(text, deleted = false) {
  if (text) return el("p", { class: "said", dir: "auto" }, text);
  return el("p", { class: "said absent" }, deleted ? "Deleted" : "No text");
}

export const verdictChip = (label) => el("span", { class: "chip verdict", "data-label": label }, `✓ ${NAMES[label]}`);

export const verdictLine = ({ label, note, noted_by, reviewer, time }, lead) =>
  el("p", { class: "decided" },
    lead && el("small", {}, lead),
    verdictChip(label),
    // A source's own labels have no date.
    el("small", {}, el("bdi", {}, reviewer), Date.parse(time) > 0 && `${reviewer ? ", " : ""}${date(time)}`),
    el("bdi", {}, note),
    noted_by && el("small", {}, "note by ", el("bdi", {}, noted_by)),
  );

export const growing = (growth) => growth > 0 && el("span", { class: "growing" }, `+${whole(growth)} in 1h`);

export const tone = (change) => (Math.abs(change) < 0.0005 ? "" : change > 0 ? "raises" : "lowers");

// Shows a change of risk in percentage points.
export function effect(change) {
  const sign = { raises: "+", lowers: "−", "": "" }[tone(change)];
  return el("span", { class: `effect ${tone(change)}` }, sign + Math.abs(change * 100).toFixed(1));
}
