// Gives and undoes verdicts. A verdict applies to the cascade on the screen, as its reviewer has seen it.

import * as cascade from "./cascade.js";
import * as conflict from "./conflict.js";
import { byId, remembered, toast } from "./dom.js";
import * as notes from "./notes.js";
import * as queue from "./queue.js";
import * as reviewer from "./reviewer.js";
import * as saving from "./saving.js";
import * as story from "./story.js";
import { NAMES, count, whole } from "./words.js";

// After the page moves on by itself, verdicts are refused for this long. Nobody can have read the cascade yet.
const MIN_READING_MS = 400;
// The reviews that can be undone are stored per tab, so that each analyst undoes only their own, even after a reload.
const [done, keepDone] = remembered("reviews", []);
let go, isBusy = false, cameUpAt = -Infinity, isMovingOn = false;
// `seen` is the open cascade's verdict as the reviewer saw it, or undefined until it has loaded. A verdict that arrives
// later does not count as seen. `refused` is the reviewer's review of it that met a conflict, if any.
let openId = null, seen, refused = null;

function draw() {
  const shown = cascade.current();
  if (openId !== cascade.wanted()) {
    [openId, seen, refused] = [cascade.wanted(), undefined, null];
    story.close();
    notes.show(openId, seen);
  }
  if (shown && seen === undefined) {
    const drafted = notes.seenBy(openId);
    seen = drafted !== undefined ? drafted : queue.listsAsOpen(openId) ? null : shown.verdict;
    notes.show(openId, seen);
    if (isMovingOn) pause();
    isMovingOn = false;
  }
  byId("review").hidden = openId == null && !done.length;
  byId("undo").disabled = !done.length;
  for (const button of byId("labels").children) {
    button.setAttribute("aria-disabled", Boolean(whyBlocked()));
    button.setAttribute("aria-pressed", button.dataset.label === shown?.verdict?.label);
  }
  byId("withdraw").hidden = !shown?.verdict;
  byId("whole").hidden = !story.unreviewed(shown).length;
  byId("whole").firstChild.textContent = `With ${whole(story.unreviewed(shown).length)} alike… `;
  if (isBusy || !shown) conflict.hide();
  else if (conflict.differ(seen, shown.verdict)) conflict.showOwn(shown.verdict, refused);
  else if (refused && !(openId in refused.conflicts)) conflict.showMembers(refused.conflicts, shown.story);
  else conflict.hide();
}

function pause() {
  cameUpAt = performance.now();
  setTimeout(draw, MIN_READING_MS + 10);
}

// Returns the reason why no verdict can be given now, or null if one can.
function whyBlocked() {
  if (isBusy) return "the last change is still being saved";
  if (!cascade.current()) return openId == null ? "no cascade is open" : "the cascade has not been loaded";
  return performance.now() - cameUpAt < MIN_READING_MS ? "this cascade has only just come up" : null;
}

function isRefused(why) {
  if (why) toast(`Nothing was done: ${why}.`, true);
  return Boolean(why);
}

export function decide(label, members = []) {
  if (isRefused(whyBlocked())) return;
  const cascades = [openId, ...members, ...story.close()];
  const message = `${NAMES[label]}: ${count(cascades.length, "cascade")}. Press z to undo.`;
  save(cascades, label, { message, movesOn: true });
}

function save(cascades, label, outcome) {
  const body = { id: saving.newId(), cascades, label, note: label ? notes.text() : "", seen, reviewer: reviewer.name() };
  if (outcome.movesOn) notes.detach();
  return submit({ name: "review", body, ...outcome });
}

// Saves the refused review after all, now that the reviewer has seen what it replaces.
export function insist() {
  if (!refused || isRefused(whyBlocked()) || !conflict.differ(seen, cascade.current().verdict)) return;
  const { label, cascades, conflicts } = refused;
  seen = cascade.current().verdict;
  notes.show(openId, seen);
  if (label) decide(label, cascades.slice(1).filter((member) => !(member in conflicts)));
  else withdraw();
}

const withdraw = () => isRefused(whyBlocked()) || save([openId], null, { message: "The verdict is withdrawn." });

function saveNote() {
  if (!seen || seen.note === notes.text() || isRefused(whyBlocked())) return;
  save([openId], seen.label, { message: "The note is saved." });
}

export function undo() {
  if (isRefused(isBusy ? whyBlocked() : !done.length && "there is nothing to undo")) return;
  submit({ name: "undo", body: { review: done.at(-1).review } });
}

export function judgeStory() {
  const shown = cascade.current();
  if (isRefused(whyBlocked() ?? (!story.unreviewed(shown).length && "no unreviewed cascade is like this one"))) return;
  story.open(shown, refused?.cascades);
}

async function submit(request) {
  [isBusy, refused] = [true, null];
  draw();
  const [succeed, fail] = request.name === "undo" ? [undone, notUndone] : [saved, notSaved];
  // An error in these two handlers is ignored. It can affect only the display, and the next refresh reports it.
  await saving.send(request).then((answer) => succeed(request, answer), async (error) => fail(request, error)).catch(() => {});
  isBusy = false;
  notes.show(openId, seen);
  draw();
}

async function saved({ body, message, movesOn }, { verdict }) {
  const [first] = body.cascades;
  done.push({ review: body.id, cascade: first, note: body.note });
  keepDone(done.slice(-200));
  notes.forget(first, body.note);
  if (openId === first) seen = verdict;
  cascade.setVerdict(first, verdict);
  toast(message);
  await queue.refresh();
  if (!movesOn || openId !== first) return;
  const next = await queue.neighbour(1);
  if (next == null || next === first) return pause();
  isMovingOn = true;
  await go(next);
}

function notSaved({ body }, { message, conflicts }) {
  const [first] = body.cascades;
  if (!conflicts || openId !== first) return toast(`Not saved: ${conflicts ? conflict.summary(conflicts) : message}.`, true);
  refused = { label: body.label, cascades: body.cascades, conflicts };
  cascade.setVerdict(first, first in conflicts ? conflicts[first] : seen);
}

function popDone() {
  const last = done.pop();
  keepDone(done);
  return last;
}

async function undone(_, { cascades }) {
  const last = popDone();
  toast(`Undone: ${count(cascades.length, "cascade")}.`);
  await queue.refresh();
  // The note is restored as a draft, ready for the verdict that replaces the undone one.
  notes.restore(last.cascade, last.note);
  cascade.close(); // this resets `seen`, even if the cascade is the open one
  await go(last.cascade);
}

function notUndone(_, { status, message }) {
  if (status === 400) popDone();
  toast(`Not undone: ${message}.`, true);
}

export function start(navigate) {
  go = navigate;
  if (saving.unsettled) submit({ ...saving.unsettled, movesOn: false });
}

const BUTTONS = { withdraw, undo, insist, story: judgeStory, next: async () => go(await queue.neighbour(1)) };

for (const part of [byId("review"), byId("story-labels")]) {
  part.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // A button that kept the focus after a click would take the next Space, which is meant to scroll.
    if (event.detail) button?.blur();
    if (button && event.detail < 2) (BUTTONS[button.dataset.action] ?? (() => decide(button.dataset.label)))();
  });
  part.addEventListener("keydown", (event) => event.repeat && event.target.matches("button") && event.preventDefault());
}
byId("note").addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && saveNote());
document.addEventListener("cascade", draw);
// Toasts are placed above the review bar, so that they never hide a conflict.
new ResizeObserver(([{ target }]) => document.body.style.setProperty("--review-height", `${target.offsetHeight}px`)).observe(byId("review"));
