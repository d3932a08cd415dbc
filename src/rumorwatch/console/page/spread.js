// The tree and the growth curve, under one slider.

import { byId, el, fill } from "./dom.js";
import { drawGrowth } from "./growth.js";
import { countUpTo, timeScale } from "./layout.js";
import { TreePicture } from "./tree.js";
import { count, said, span, whole } from "./words.js";

const PLAY_MS = 6000;
const [canvas, slider, tip] = ["tree", "slider", "tip"].map(byId);
let tree = null, scale, shares, picture, moveCursor;
let playing = null;

export function show(next, isSameCascade) {
  const heldAt = isSameCascade && tree && position() < 1 ? scale.time(position()) : null;
  if (!isSameCascade) pause();
  tree = next?.ids.length ? next : null;
  if (tree) {
    scale = timeScale(tree.seconds);
    shares = tree.seconds.map(scale.share);
  }
  slider.value = slider.max * (tree && heldAt != null ? scale.share(heldAt) : 1);
  slider.disabled = byId("play").disabled = !tree;
  const kinds = ["retweet", "reply", "quote"].filter((kind) => tree?.kinds.includes(kind));
  fill(byId("legend"), kinds.map((kind) => el("span", {}, el("i", { style: { background: `var(--${kind})` } }), kind)));
  if (!tree) byId("moment").textContent = next ? "Its events are not in the store." : "Loading…";
  layOut();
}

const position = () => slider.value / slider.max;

function layOut() {
  tip.hidden = true;
  picture = tree && new TreePicture(canvas, tree, scale);
  if (!tree) {
    canvas.getContext("2d").reset();
    return fill(byId("growth"));
  }
  moveCursor = drawGrowth(byId("growth"), shares, scale);
  draw();
}

function draw() {
  const share = position(), size = countUpTo(shares, share), after = span(scale.time(share));
  picture.draw(size);
  moveCursor(share);
  const text = share < 1 ? `${whole(size)} of ${count(shares.length, "post")} after ${after}` : `${count(size, "post")}; the later, the further out`;
  byId("moment").textContent = text;
  slider.setAttribute("aria-valuetext", text);
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  byId("play").textContent = "▶";
}

export function play() {
  if (playing || !tree) return pause();
  const began = performance.now() - (position() % 1) * PLAY_MS;
  byId("play").textContent = "❚❚";
  (function frame() {
    if (!tree) return pause();
    slider.value = (slider.max * (performance.now() - began)) / PLAY_MS;
    draw();
    if (position() < 1) playing = requestAnimationFrame(frame);
    else pause();
  })();
}

function point({ offsetX: x, offsetY: y }) {
  const node = picture ? picture.nodeAt(x, y) : -1;
  tip.hidden = node < 0;
  if (node < 0) return;
  const when = !node ? "" : tree.seconds[node] == null ? " with no time" : ` after ${span(tree.seconds[node])}`;
  const isDeleted = tree.deleted.includes(node);
  fill(tip, el("small", {}, tree.kinds[node] + when), (tree.texts[node] || isDeleted) && said(tree.texts[node], isDeleted));
  tip.style.left = `${Math.max(0, Math.min(x + 12, canvas.clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${y + 14}px`;
}

slider.addEventListener("input", () => {
  pause();
  draw();
});
byId("play").addEventListener("click", play);
canvas.addEventListener("pointermove", point);
canvas.addEventListener("pointerdown", point);
canvas.addEventListener("pointerleave", (event) => (tip.hidden ||= event.pointerType === "mouse"));
new ResizeObserver(layOut).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", layOut);
