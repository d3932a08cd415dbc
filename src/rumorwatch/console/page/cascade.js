// The page of one cascade.

import { byId, el, redraw } from "./dom.js";
import { newestOnly } from "./server.js";
import * as spread from "./spread.js";
import * as why from "./why.js";
import { NAMES, chance, count, date, growing, linkTo, said, span, verdictChip, verdictLine, whole } from "./words.js";

const LISTED_AT_FIRST = 8;
const REST_MS_PER_NODE = 0.5;
const fetchCascade = newestOnly("cascade"), fetchTree = newestOnly("tree");
let id = null, found = null, chosenWindow = null, loaded = null, listed = {};

// The cascade on the screen. A verdict may be about no other.
export const current = () => found;
export const wanted = () => id;

export function open(cascade, preferredWindow) {
  if (cascade !== id) [id, chosenWindow, listed, found] = [cascade, preferredWindow, {}, null];
  announce();
  return refresh();
}

export function close() {
  id = found = null;
  announce();
}

// Shows the verdict that a save returned. The refresh cancels any earlier request, whose response would be outdated.
export function setVerdict(cascade, verdict) {
  if (current()?.row.cascade !== cascade) return;
  found.verdict = verdict;
  refresh().catch(() => {});
}

export async function refresh() {
  if (id == null) return showNothing("Choose a cascade from the queue.");
  try {
    await fetchCascade({ id }, show);
  } catch (error) {
    if (error.status !== 404) throw error;
    showNothing("This cascade is not in the store. It may have expired.");
  }
}

function show(next) {
  if (next.row.cascade !== id) return;
  const isNew = !found;
  found = next;
  byId("sheet").hidden = !(byId("nothing").hidden = true);
  if (isNew) {
    byId("sheet").scrollTop = 0;
    byId("replies").hidden = true;
    spread.show((loaded = null), false);
  }
  redraw(byId("post"), [found.row, found.root, found.verdict, found.replaced], post);
  drawStory();
  drawScores();
  announce();
  loadTree();
}

function showNothing(text) {
  found = null;
  byId("nothing").textContent = text;
  byId("nothing").hidden = !(byId("sheet").hidden = true);
  announce();
}

function announce() {
  byId("sheet").setAttribute("aria-busy", !found);
  document.dispatchEvent(new Event("cascade"));
}

function post() {
  const { row, root, verdict, replaced } = found;
  return [
    said(root?.text, row.deleted),
    el("p", { class: "facts" },
      root?.author != null && el("bdi", {}, `by ${root.author}`),
      root?.followers != null && el("span", {}, count(root.followers, "follower")),
      row.time != null && el("span", {}, date(row.time)),
      el("span", {}, count(row.size, "post")),
      growing(row.growth),
      el("bdi", {}, `id ${row.cascade}`),
    ),
    verdict && verdictLine(verdict),
    replaced && verdictLine(replaced, verdict ? "Before that:" : "Withdrawn:"),
  ];
}

function drawScores() {
  if (!found) return;
  const { scores } = found, chosen = scores.find((given) => given.score.window === chosenWindow) ?? scores.at(-1);
  const classesOf = (score) => Object.keys(NAMES).filter((name) => name in score.rumor_class);
  const line = (given) => {
    const { score } = given, choose = () => ((chosenWindow = score.window), drawScores());
    return el("button", { "aria-pressed": given === chosen, onclick: choose },
      el("span", {}, score.window),
      el("span", { class: "stack" }, classesOf(score).map((name) => el("i", { "data-label": name, style: { flex: score.rumor_class[name] } }))),
      el("span", { class: "number" }, el("small", {}, "risk "), el("b", {}, chance(given.risk))),
      el("small", {}, count(score.size, "post")),
    );
  };
  redraw(byId("scores"), [scores, chosen], () => !chosen ? el("p", { class: "soft" }, "None yet. The first comes when its first window has closed.") : [
    chosen.seen && el("p", { class: "caveat" }, "The model was trained on this cascade, so its scores flatter it."),
    scores.map(line),
    el("p", { class: "facts" }, classesOf(chosen.score).map((name) =>
      el("span", { class: "key", "data-label": name }, `${NAMES[name]} ${chance(chosen.score.rumor_class[name])}`),
    )),
  ]);
  why.show(id, chosen, loaded?.deletes ?? 0);
}

// A card with the first few of many items, and a button for more.
function listing(name, heading, items, line) {
  const card = byId(name), some = items.slice(0, listed[name] ?? LISTED_AT_FIRST);
  const more = () => ((listed[name] = some.length + 100), listing(name, heading, items, line));
  card.hidden = !items.length;
  redraw(card, [id, heading, some, items.length], () => [
    el("h2", {}, heading[0], el("small", {}, heading[1])),
    el("ul", { class: "posts" }, some.map((item) => el("li", {}, line(item)))),
    items.length > some.length && el("button", { onclick: more }, `Show more of the ${whole(items.length)}`),
  ]);
}

function drawStory() {
  const heading = ["The same story", "First posts with nearly the same text. One of them may deny the claim."];
  listing("story", heading, found.story, (other) => [
    el("small", {}, count(other.size, "post")),
    el("a", { href: linkTo(other.cascade) }, said(other.text)),
    other.label && verdictChip(other.label),
  ]);
}

// Fetches the tree if it has changed. The larger the tree, the longer the pause between fetches.
async function loadTree() {
  const { edits, row } = found;
  if (loaded && (loaded.edits === edits || performance.now() < loaded.restsUntil)) return;
  const isSame = Boolean(loaded), own = (loaded = { ...loaded, edits, restsUntil: Infinity });
  let tree;
  try {
    tree = await fetchTree({ id });
  } finally {
    Object.assign(own, { edits: tree && edits, restsUntil: performance.now() + row.size * REST_MS_PER_NODE });
  }
  if (loaded !== own) return;
  own.deletes = tree.deleted.length;
  spread.show(tree, isSame);
  const replies = tree.texts.map((text, node) => [text, tree.seconds[node], tree.kinds[node]]).slice(1).filter(([text]) => text);
  listing("replies", ["Replies", "in order of time"], replies, ([text, seconds, kind]) => [
    el("small", {}, seconds == null ? "" : `after ${span(seconds)}`), said(text), el("small", {}, kind),
  ]);
  drawScores();
}
