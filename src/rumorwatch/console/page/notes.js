// The note box. Typed text is a draft that belongs to one cascade, and the tab keeps it until it is saved.

import { byId, remembered } from "./dom.js";

const box = byId("note");
// Each cascade's draft has its text, and the verdict that the cascade had when the text was typed.
const [kept, keep] = remembered("drafts", []);
const drafts = new Map(kept);
let about = null, seen;

// An untouched note is returned exactly as it was saved, because the box cannot hold its line breaks.
export const text = () => (drafts.has(about) ? box.value.trim() : (seen?.note ?? ""));
export const seenBy = (cascade) => drafts.get(cascade)?.seen;

function setDraft(cascade, draft) {
  if (draft) drafts.set(cascade, draft);
  else drafts.delete(cascade);
  keep([...drafts].slice(-500));
}

// Drops a draft once its note is saved. A draft that has been changed since then is kept.
export function forget(cascade, note) {
  const text = drafts.get(cascade)?.text;
  setDraft(cascade, text == null || text.trim() === note ? null : { text });
}

export const restore = (cascade, text) => text && !drafts.has(cascade) && setDraft(cascade, { text });

// Shows a cascade's draft, or else its saved note. `verdict` is undefined until the cascade has been loaded.
export function show(cascade, verdict) {
  const typedAhead = about == null ? box.value : "";
  [about, seen] = [cascade, verdict];
  const own = drafts.get(cascade)?.text ?? verdict?.note ?? "";
  const whole = [own, typedAhead].filter(Boolean).join(" ");
  if (box.value !== whole) box.value = whole; // a needless assignment would move the cursor
  if (typedAhead || drafts.has(cascade)) record();
}

// While a verdict is being saved, newly typed text belongs to whichever cascade is shown next.
export function detach() {
  [about, box.value] = [null, ""];
}

function record() {
  if (about == null) return;
  const isUntouched = seen !== undefined && box.value === (seen?.note ?? "");
  setDraft(about, isUntouched ? null : { text: box.value, seen: seen === undefined ? seenBy(about) : seen });
}

box.addEventListener("input", record);
