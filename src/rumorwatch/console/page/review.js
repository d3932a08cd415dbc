// Giving a verdict, and taking it back.

import * as cascade from "./cascade.js";
import { byId, toast } from "./dom.js";
import * as queue from "./queue.js";
import { post } from "./server.js";
import { NAMES, count, whole } from "./words.js";

const [note, wholeStory] = ["note", "whole-story"].map(byId);
// Kept for the tab, so that each analyst undoes only their own, even after a reload.
const done = JSON.parse(sessionStorage.getItem("reviews") ?? "[]");
let about = null, undone = null, isBusy = false, go;

export const navigateBy = (navigate) => (go = navigate);

const unreviewed = (shown) => shown.story.filter((other) => !other.label).map((other) => other.cascade);

function draw() {
  const shown = cascade.current();
  sessionStorage.setItem("reviews", JSON.stringify(done.slice(-200)));
  byId("undo").disabled = !done.length;
  byId("review").hidden = !shown && !done.length;
  for (const button of byId("labels").children) {
    button.disabled = !shown;
    button.setAttribute("aria-pressed", button.dataset.label === shown?.verdict?.label);
  }
  byId("withdraw").hidden = !shown?.verdict;
  byId("whole").hidden = !shown || !unreviewed(shown).length;
  if (shown && about !== shown.row.cascade) {
    note.value = shown.verdict?.note ?? "";
    wholeStory.checked = queue.isGrouped() && !shown.verdict;
  }
  about = shown?.row.cascade;
  // The note comes back with the cascade, for the verdict that takes its place.
  if (undone && undone.cascade === about) [note.value, undone] = [undone.note, null];
  if (shown) byId("whole").querySelector("span").textContent = `and ${whole(unreviewed(shown).length)} alike`;
}

// One at a time, so that a second key cannot land on a cascade that nobody has seen yet.
async function alone(failure, work) {
  if (isBusy) return;
  isBusy = true;
  try {
    await work();
  } catch (error) {
    toast(`${failure}: ${error.message}`, true);
  } finally {
    isBusy = false;
    draw();
  }
}

async function save(cascades, label) {
  const { review } = await post("review", { cascades, label, note: label ? note.value.trim() : "" });
  done.push({ review, cascade: cascades[0], note: note.value });
}

// The verdict is saved by now, so a failure here is only one of the display, which the next refresh reports.
const showing = (work) => work().catch(() => {});

export function decide(label) {
  const shown = cascade.current();
  if (!shown || !byId("review").offsetParent) return;
  return alone("Not saved", async () => {
    const cascades = [shown.row.cascade, ...(wholeStory.checked ? unreviewed(shown) : [])];
    await save(cascades, label);
    toast(`${NAMES[label]}: ${count(cascades.length, "cascade")}. Press z to undo.`);
    await showing(async () => {
      await queue.refresh();
      await go((await queue.neighbour(1)) ?? shown.row.cascade);
    });
  });
}

function saveInPlace(label, message) {
  return alone("Not saved", async () => {
    await save([about], label);
    toast(message);
    await showing(() => Promise.all([queue.refresh(), cascade.refresh()]));
  });
}

export function undo() {
  if (!done.length) return toast("There is nothing to undo.");
  return alone("Not undone", async () => {
    const last = done.at(-1);
    const { cascades } = await post("undo", { review: last.review }).catch((error) => {
      if (error.status === 400) done.pop();
      throw error;
    });
    done.pop();
    toast(`Undone: ${count(cascades.length, "cascade")}.`);
    await showing(async () => {
      await queue.refresh();
      undone = last;
      await go(last.cascade);
    });
  });
}

export const toggleStory = () => wholeStory.click();

note.addEventListener("keydown", (event) => {
  const verdict = cascade.current()?.verdict;
  if (event.key === "Enter" && !event.isComposing && verdict && verdict.note !== note.value.trim()) saveInPlace(verdict.label, "The note is saved.");
});
for (const button of byId("labels").children) button.addEventListener("click", () => decide(button.dataset.label));
byId("withdraw").addEventListener("click", () => saveInPlace(null, "The verdict is withdrawn."));
byId("undo").addEventListener("click", undo);
document.addEventListener("cascade", draw);
