// The page's entry point. It chooses the view, handles the keyboard, and refreshes the data.

import * as cascade from "./cascade.js";
import { byId } from "./dom.js";
import * as feedback from "./feedback.js";
import * as queue from "./queue.js";
import * as review from "./review.js";
import * as reviewer from "./reviewer.js";
import { get } from "./server.js";
import * as spread from "./spread.js";
import * as story from "./story.js";
import { count, date, linkTo } from "./words.js";

const REFRESH_MS = 1500;
const wide = matchMedia("(min-width: 861px)");
const view = () => document.body.dataset.view;

function route() {
  const place = new URLSearchParams(location.hash.slice(1)), id = place.get("cascade");
  document.body.dataset.view = place.has("feedback") ? "feedback" : id == null ? "queue" : "cascade";
  if (view() === "feedback") return feedback.refresh();
  queue.choose(id);
  return cascade.open(id, queue.chosenWindow());
}

function go(id) {
  if (id == null) return undefined;
  history.replaceState(null, "", linkTo(id));
  return route();
}

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text ?? "", hidden: !text });
  byId("status").classList.toggle("troubled", Boolean(text));
}

function showStatus({ name, state, problem, now, lag, unsent }) {
  const doing = problem ? "waiting" : state === "catching up" ? `${count(lag, "record")} behind` : state;
  const parts = [name, doing, state !== "live" && now != null && date(now)];
  byId("status").textContent = parts.filter(Boolean).join(" · ");
  byId("status").classList.toggle("running", state !== "replayed");
  showProblem(problem && `Waiting: ${problem}. Verdicts are kept here meanwhile${unsent ? `; ${count(unsent, "is", "are")} yet to be sent` : ""}.`);
}

async function refresh() {
  const [status] = await Promise.all([get("status"), reviewer.load()]);
  queue.follow(status);
  if (view() === "feedback") await feedback.refresh();
  else await Promise.all([queue.refresh(), cascade.refresh()]);
  showStatus(status);
  if (view() === "queue" && wide.matches) await go(queue.first());
}

// A refresh starts only after the last one has ended. So on a slow server it delays another request at most once.
async function keepRefreshing() {
  const began = performance.now();
  if (!document.hidden) await refresh().catch((error) => showProblem(`Not up to date: ${error.message}.`));
  setTimeout(keepRefreshing, Math.min(10000, Math.max(REFRESH_MS, 3 * (performance.now() - began))));
}

const step = async (by) => go(await queue.neighbour(by));
const MOVES = { j: () => step(1), k: () => step(-1) };
const VERDICTS = {
  t: () => review.decide("true"),
  f: () => review.decide("false"),
  u: () => review.decide("unverified"),
  n: () => review.decide("non-rumor"),
};
const ACTIONS = {
  ...VERDICTS,
  c: () => byId("note").focus(),
  a: review.judgeStory,
  r: review.insist,
  z: review.undo,
  p: spread.play,
  "/": () => byId("search").select(),
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  if (event.target.matches("#search, #note, #reviewer")) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  // Holding a key down repeats a move, but never a verdict.
  const key = event.key.toLowerCase(), [moves, actions] = story.isOpen() ? [{}, VERDICTS] : [MOVES, ACTIONS];
  const action = moves[key] ?? (event.repeat ? null : actions[key]);
  if (!action || (view() === "feedback" && key !== "?") || event.target.matches("select")) return;
  event.preventDefault();
  action();
});
// A filter that was set with the mouse gives up the focus. Otherwise it would capture the next shortcut key.
let isPointing = false;
document.addEventListener("pointerdown", () => (isPointing = true));
document.addEventListener("keydown", () => (isPointing = false));
byId("filters").addEventListener("change", (event) => isPointing && event.target.blur());

addEventListener("hashchange", route);
addEventListener("unhandledrejection", ({ reason }) => showProblem(`Not up to date: ${reason.message}.`));
byId("show-keys").addEventListener("click", ACTIONS["?"]);
route();
review.start(go);
keepRefreshing();
