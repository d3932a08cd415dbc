// The reasons for one score: the sources of evidence, the patterns, and the posts that weighed most.

import { byId, el, fill, svg } from "./dom.js";
import { newestOnly } from "./server.js";
import { chance, count, effect, said, span, tone } from "./words.js";

const BRANCHES_DRAWN = 5;
const fetchWhy = newestOnly("why");
let asked;

export async function show(cascade, given, deletes) {
  const question = JSON.stringify([cascade, given?.score]);
  // The reasons are fetched again only for a new score or a delete. Later posts are outside the window, but a delete
  // removes a text from it.
  if (asked?.question === question && asked.deletes === deletes) return;
  const heading = el("h2", {}, given ? `Why ${chance(given.risk)} at ${given.score.window}` : "Why");
  if (asked?.question !== question) {
    fill(byId("why"), heading, el("p", { class: "soft" }, given ? "Working it out…" : "With no score yet, it ranks by its growth alone."));
    byId("weighed").hidden = true;
  }
  const own = (asked = { question, deletes });
  if (!given) return;
  let answer;
  try {
    answer = await fetchWhy({ id: cascade, window: given.score.window });
  } catch (error) {
    asked = null;
    throw error;
  }
  if (asked !== own) return;
  const { explanation: found, caveat } = answer;
  if (found?.evidence) heading.append(el("small", {}, "in percentage points of risk"));
  fill(byId("why"), heading,
    caveat && el("p", { class: "caveat" }, caveat),
    found?.evidence && steps(found),
    found?.patterns && [el("h3", {}, "Patterns in the tree"), el("ul", { class: "patterns" }, found.patterns.map((one) => pattern(one, found.motifs)))],
    found && !found.evidence && el("p", { class: "soft" }, "This model gives its reasons only as the posts below."),
  );
  weighed(found);
}

function steps({ baseline, evidence }) {
  // The running total may go below 0 or above 1 before the last step.
  const stops = Object.values(evidence).reduce((sums, step) => [...sums, sums.at(-1) + step], [baseline]);
  const low = Math.min(0, ...stops), unit = 100 / (Math.max(1, ...stops) - low);
  const lane = (from, to, kind = "") => {
    const style = { left: `${unit * (Math.min(from, to) - low)}%`, width: `${unit * Math.abs(to - from)}%` };
    return el("span", { class: "lane" }, el("i", { class: kind, style }));
  };
  let risk = baseline;
  const sources = Object.entries(evidence).map(([name, step]) => [
    el("span", {}, name[0].toUpperCase() + name.slice(1)), lane(risk, (risk += step), tone(step)), effect(step),
  ]);
  return el("div", { class: "steps" },
    el("span", { class: "soft" }, "No evidence"), lane(0, baseline), el("span", { class: "soft number" }, chance(baseline)),
    sources,
    el("b", {}, "Risk"), lane(0, risk), el("b", { class: "number" }, chance(risk)),
  );
}

function inWords(tag) {
  const plain = tag.replace(/post, 0 min/, "the first post").replace(/\b0 children/, "no children");
  return plain.replace(/([\d?-]+) min/, (_, range) => `delay ${range === "0" ? "<1" : range}\u00a0min`);
}

function pattern({ name, count: nodes, effect: change }, motifs) {
  const { tag, neighbours = {} } = motifs[name];
  const below = Object.entries(neighbours).flatMap(([part, times]) => Array(Math.min(times, BRANCHES_DRAWN)).fill(part)).slice(0, BRANCHES_DRAWN);
  const top = below.length ? 6 : 15;
  const picture = svg("svg", { width: 44, height: 30, class: tone(change), "aria-hidden": true },
    below.map((_, at) => {
      const x = 22 + 9 * (at - (below.length - 1) / 2);
      return [svg("line", { x1: 22, y1: top, x2: x, y2: 25 }), svg("circle", { cx: x, cy: 25, r: 2.6 })];
    }),
    svg("circle", { cx: 22, cy: top, r: 4 }),
  );
  const parts = Object.entries(neighbours).map(([part, times]) => `${times} × ${inWords(motifs[part].tag)}`);
  const rest = parts.length > 2 ? `; and ${parts.length - 2} more kinds` : "";
  return el("li", {}, picture,
    el("span", {}, el("b", {}, count(nodes, "node")), `: ${inWords(tag)}`, parts.length > 0 && el("span", { class: "soft" }, ` → ${parts.slice(0, 2).join("; ")}${rest}`)),
    effect(change),
  );
}

function weighed(found) {
  const posts = found ? [found.root, ...(found.replies ?? [])].filter((post) => post.text && tone(post.effect)) : [];
  byId("weighed").hidden = !posts.length;
  fill(byId("weighed"),
    el("h2", {}, "Posts that weighed most", el("small", {}, `the points that ${found?.figure} would lose without its text`)),
    el("ul", { class: "posts" }, posts.map((post) =>
      el("li", {}, effect(post.effect), said(post.text), el("small", {}, !post.number ? "first post" : post.minutes == null ? "" : `after ${span(post.minutes * 60)}`)),
    )),
  );
}
