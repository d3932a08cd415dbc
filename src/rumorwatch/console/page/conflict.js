// Tells the reviewer that someone else has judged what they are looking at.

import { byId, el, redraw } from "./dom.js";
import { NAMES, count, said, verdictLine } from "./words.js";

const box = byId("conflict");
const by = (verdict) => verdict.noted_by || verdict.reviewer || "Someone else";

export const differ = (one, other) => ["label", "note", "reviewer"].some((field) => one?.[field] !== other?.[field]);

export function summary(conflicts) {
  const [verdict] = Object.values(conflicts);
  return verdict ? `${by(verdict)} found it ${NAMES[verdict.label].toLowerCase()}` : "its verdict was withdrawn";
}

export function hide() {
  box.hidden = true;
}

// Shows a conflict on the open cascade. `refused` is the review that the conflict kept from being saved, if any.
export function showOwn(verdict, refused) {
  const change = verdict ? `${by(verdict)} has just reviewed this.` : "The verdict has just been withdrawn.";
  const wanted = refused && (refused.label ? `Save mine instead: ${NAMES[refused.label]}` : "Withdraw it all the same");
  draw([verdict, refused], () => [
    el("p", {}, el("b", {}, refused ? `Not saved. ${change}` : change)),
    verdict && verdictLine(verdict),
    refused && el("button", { "data-action": "insist" }, `${wanted} `, el("kbd", {}, "r")),
    el("button", { "data-action": "next" }, "Leave it and go on ", el("kbd", {}, "j")),
  ]);
}

export function showMembers(conflicts, story) {
  const texts = new Map(story.map((other) => [other.cascade, other.text])), judged = Object.entries(conflicts);
  draw(conflicts, () => [
    el("p", {}, el("b", {}, `Not saved. ${count(judged.length, "member")} of the story ${judged.length > 1 ? "have" : "has"} just been reviewed.`)),
    el("ul", {}, judged.map(([cascade, verdict]) => el("li", {}, said(texts.get(cascade)), verdictLine(verdict)))),
    el("button", { "data-action": "story" }, "Judge the rest… ", el("kbd", {}, "a")),
  ]);
}

function draw(data, build) {
  box.hidden = false;
  redraw(box, data, build);
}
