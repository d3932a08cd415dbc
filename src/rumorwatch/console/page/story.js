// The dialog that gives one verdict to several cascades of a story. Only the ticked ones get the verdict.

import { byId, el, fill } from "./dom.js";
import { count, said } from "./words.js";

const dialog = byId("story-review"), list = byId("members");
const boxes = () => [...list.querySelectorAll("input:enabled")];

export const isOpen = () => dialog.open;
export const unreviewed = (shown) => shown?.story.filter((other) => !other.label) ?? [];

// The list stays as it is while the dialog is open, so a member that joins meanwhile gets no verdict.
export function open(shown, ticked = []) {
  const line = (text, size, box) => el("li", {}, el("label", {}, box, said(text), el("small", {}, count(size, "post"))));
  fill(list,
    line(shown.root?.text, shown.row.size, el("input", { type: "checkbox", checked: "", disabled: "" })),
    unreviewed(shown).map(({ cascade, text, size }) =>
      line(text, size, el("input", { type: "checkbox", value: cascade, checked: ticked.includes(cascade) ? "" : null })),
    ),
  );
  showCount();
  dialog.showModal();
  list.scrollTop = 0;
  boxes()[0]?.focus();
}

// Closes the dialog, and returns the members that were ticked in it.
export function close() {
  const ticked = dialog.open ? boxes().filter((box) => box.checked) : [];
  dialog.close();
  return ticked.map((box) => box.value);
}

function showCount() {
  const ticked = boxes().filter((box) => box.checked).length;
  byId("chosen").textContent = `The verdict and the note are for ${count(1 + ticked, "cascade")}.`;
  byId("tick-all").textContent = ticked === boxes().length ? "Tick none" : "Tick all";
}

// The dialog has the same verdict buttons as the review bar.
byId("story-labels").append(...byId("labels").cloneNode(true).children);
list.addEventListener("change", showCount);
byId("tick-all").addEventListener("click", () => {
  const checked = !boxes().every((box) => box.checked);
  for (const box of boxes()) box.checked = checked;
  showCount();
});
byId("cancel-story").addEventListener("click", close);
