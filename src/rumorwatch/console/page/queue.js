// The list of cascades, one page at a time.

import { byId, el, fill, redraw } from "./dom.js";
import { newestOnly } from "./server.js";
import { NAMES, chance, count, growing, linkTo, percent, said, span, verdictChip, whole } from "./words.js";

const PAGE = 50;
const form = byId("filters");
const list = byId("rows");
const fetchPage = newestOnly("queue");
let rows = [], total = 0, offset = 0, now = null;
let chosen = null, place = 0;
// While a page is being turned, `rows` still starts at `listedOffset`. `turning` ends when the new page is listed.
let listedOffset = 0, turning;

export const chosenWindow = () => form.elements.window.value;
export const first = () => rows[0]?.cascade;

export const listsAsOpen = (cascade) => rows.some((row) => row.cascade === cascade && !row.label);

export function follow(status) {
  now = status.now;
  const select = form.elements.window, value = select.value;
  redraw(select, status.windows, () => [
    el("option", { value: "latest" }, "Latest"),
    status.windows.map((name) => el("option", { value: name }, name)),
    el("option", { value: "none" }, "No score yet"),
  ]);
  select.value = value;
}

export function refresh() {
  const filters = { ...Object.fromEntries(new FormData(form)), grouped: form.elements.grouped.checked };
  return fetchPage({ ...filters, offset, limit: PAGE }, (page) => {
    // If the last page has emptied, the end of the page before it is nearest to where the reviewer was.
    if (offset && !page.rows.length) return turn(-1, PAGE);
    [rows, total, listedOffset] = [page.rows, page.total, offset];
    return draw(filters);
  });
}

function draw(filters) {
  // A row that is still listed keeps its element, so that an update does not swallow a click.
  const known = new Map([...list.children].map((item) => [item.dataset.cascade, item]));
  const items = rows.map((row) => {
    const item = known.get(row.cascade) ?? el("li", { "data-cascade": row.cascade }, el("a", { href: linkTo(row.cascade) }));
    const age = row.time != null && now != null && row.time <= now + 60 && `${span(now - row.time)} ago`;
    redraw(item.firstChild, [row, age], () => cells(row, age));
    return item;
  });
  const isFiltered = filters.search || filters.predicted || filters.window !== "latest" || filters.min_size !== "0" || filters.state !== "open";
  if (!items.length) fill(list, el("li", { class: "empty" }, isFiltered ? "No cascade passes these filters." : "Nothing is waiting for review."));
  else if (items.length !== list.children.length || items.some((item, at) => item !== list.children[at])) fill(list, items);
  mark();
  const all = filters.grouped ? count(total, "story", "stories") : count(total, "cascade");
  byId("total").textContent = total > PAGE ? `${whole(offset + 1)}–${whole(offset + rows.length)} of ${all}` : all;
  byId("earlier").disabled = !offset;
  byId("later").disabled = offset + PAGE >= total;
}

function cells(row, age) {
  const meter = el("span", { class: "meter" }, el("i", { style: { width: percent(row.risk ?? 0) } }));
  return [
    row.risk == null
      ? el("span", { class: "risk growing" }, "new", el("small", {}, "no score"))
      : el("span", { class: "risk number", title: "Risk: false or unverified" }, chance(row.risk), meter, el("small", {}, `at ${row.window}`)),
    row.text || row.deleted ? said(row.text, row.deleted) : el("p", { class: "said absent" }, row.cascade),
    el("span", { class: "facts" },
      row.label ? verdictChip(row.label) : row.predicted && el("span", { class: "chip", "data-label": row.predicted, title: "The model's likeliest class" }, `${NAMES[row.predicted]}?`),
      el("span", {}, count(row.size, "post")),
      growing(row.growth),
      age && el("span", {}, age),
      row.alike > 0 && el("span", { class: "chip alike" }, `+${whole(row.alike)} alike`),
      !row.label && row.story_label && el("span", { class: "chip", "data-label": row.story_label }, `one found ${NAMES[row.story_label].toLowerCase()}`),
    ),
  ];
}

function mark() {
  rows.forEach((row, at) => {
    list.children[at].firstChild.setAttribute("aria-current", row.cascade === chosen);
    if (row.cascade === chosen) place = at;
  });
}

export function choose(cascade) {
  chosen = cascade;
  mark();
  list.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
}

// Returns the next (step 1) or previous (step -1) cascade. If the chosen cascade has left the list, the next one is the
// one that took its place, or else the last one.
export async function neighbour(step) {
  if (listedOffset !== offset) await turning;
  const from = chosen, at = rows.findIndex((row) => row.cascade === from);
  const wanted = at >= 0 ? at + step : Math.min(step < 0 ? place - 1 : place, rows.length - 1);
  if (rows[wanted]) return rows[wanted].cascade;
  if (step < 0 ? !offset : offset + PAGE >= total) return undefined;
  await turn(step);
  if (chosen !== from || !rows.length) return undefined;
  // It is chosen at once, so that a step that has waited for this page goes on from it.
  choose(rows.at(step < 0 ? -1 : 0).cascade);
  return chosen;
}

function turn(pages, newPlace = 0) {
  offset = Math.max(0, offset + pages * PAGE);
  [list.scrollTop, place] = [0, newPlace];
  return (turning = refresh());
}

let typing;
form.addEventListener("input", (event) => {
  clearTimeout(typing);
  typing = setTimeout(() => turn(-Infinity), event.target.type === "search" ? 150 : 0);
});
form.addEventListener("submit", (event) => event.preventDefault());
byId("earlier").addEventListener("click", () => turn(-1));
byId("later").addEventListener("click", () => turn(1));
