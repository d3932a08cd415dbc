// Draws a tree up to a given number of nodes. A frame takes about the same time however large the tree is.

import { angles } from "./layout.js";

const MIN_STRIDE = 1000;
const MAX_SNAPSHOTS = 24;
const MARGIN = 14;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export class TreePicture {
  constructor(canvas, tree, scale) {
    Object.assign(this, { canvas, tree, scale, ratio: Math.min(2, devicePixelRatio) });
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = Math.max(1, width * this.ratio);
    canvas.height = Math.max(1, height * this.ratio);
    this.centre = [width / 2, height / 2];
    this.reach = [Math.max(1, Math.min(width, height * 1.5) / 2 - MARGIN), Math.max(1, Math.min(height, width * 1.5) / 2 - MARGIN)];
    const { angle, descendants } = angles(tree.parents), size = tree.ids.length;
    const shares = tree.seconds.map(scale.share);
    this.x = Float32Array.from(shares, (share, node) => this.centre[0] + this.reach[0] * share * Math.cos(angle[node]));
    this.y = Float32Array.from(shares, (share, node) => this.centre[1] + this.reach[1] * share * Math.sin(angle[node]));
    const dot = Math.max(0.7, Math.min(3.6, 8 / size ** 0.22));
    this.radius = Float32Array.from(descendants, (below) => Math.min(7, dot * (1 + Math.log1p(below) / 4)));
    this.faintness = Math.max(0.03, Math.min(0.55, 4.5 / Math.sqrt(size)));
    this.colours = Object.fromEntries(["retweet", "reply", "quote", "edge", "line", "soft", "ink", "card"].map((name) => [name, colour(name)]));
    // Snapshot k is a picture of the first k * stride nodes. A frame copies a snapshot and draws the few nodes after
    // it.
    this.stride = Math.max(MIN_STRIDE, Math.ceil(size / MAX_SNAPSHOTS));
    this.snapshots = [];
  }

  draw(count) {
    const whole = Math.floor(count / this.stride), pen = this.#penOn(this.canvas, this.#snapshot(whole));
    this.#nodes(pen, whole * this.stride, count);
    this.#overlay(pen);
    this.count = count;
  }

  nodeAt(x, y) {
    let best = -1, nearest = 12 ** 2;
    for (let node = 0; node < this.count; node++) {
      const distance = (this.x[node] - x) ** 2 + (this.y[node] - y) ** 2;
      if (distance < nearest) [best, nearest] = [node, distance];
    }
    return best;
  }

  #penOn(canvas, backdrop) {
    const pen = canvas.getContext("2d");
    pen.reset();
    if (backdrop) pen.drawImage(backdrop, 0, 0);
    pen.scale(this.ratio, this.ratio);
    return pen;
  }

  #snapshot(number) {
    for (let next = this.snapshots.length; next <= number; next++) {
      const canvas = new OffscreenCanvas(this.canvas.width, this.canvas.height), pen = this.#penOn(canvas, this.snapshots.at(-1));
      if (next) this.#nodes(pen, (next - 1) * this.stride, next * this.stride);
      else this.#rings(pen);
      this.snapshots.push(canvas);
    }
    return this.snapshots[number];
  }

  #rings(pen) {
    pen.strokeStyle = this.colours.line;
    for (const [time] of this.scale.ticks) {
      pen.beginPath();
      pen.ellipse(...this.centre, ...this.reach.map((reach) => reach * this.scale.share(time)), 0, 0, 2 * Math.PI);
      pen.stroke();
    }
  }

  #nodes(pen, from, to) {
    const { x, y, radius, tree } = this;
    pen.strokeStyle = this.colours.edge;
    pen.lineWidth = 1 / this.ratio;
    pen.globalCompositeOperation = "destination-over"; // otherwise these edges would cover earlier nodes
    for (let node = Math.max(1, from); node < to; node++) {
      const parent = tree.parents[node];
      // The root's edges are many and say little, so they are fainter than the edges within branches.
      pen.globalAlpha = parent ? Math.min(0.8, 2.2 * this.faintness) : 0.7 * this.faintness;
      pen.beginPath();
      pen.moveTo(x[parent], y[parent]);
      pen.lineTo(x[node], y[node]);
      pen.stroke();
    }
    pen.globalCompositeOperation = "source-over";
    pen.globalAlpha = 0.85;
    for (let node = Math.max(1, from); node < to; node++) {
      pen.fillStyle = this.colours[tree.kinds[node]];
      if (radius[node] < 1.3) {
        pen.fillRect(x[node] - radius[node], y[node] - radius[node], 2 * radius[node], 2 * radius[node]);
      } else {
        pen.beginPath();
        pen.arc(x[node], y[node], radius[node], 0, 2 * Math.PI);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
  }

  #overlay(pen) {
    Object.assign(pen, { font: "10px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", lineWidth: 3 });
    Object.assign(pen, { strokeStyle: this.colours.card, fillStyle: this.colours.soft, lineJoin: "round" });
    for (const [time, name] of this.scale.ticks) {
      const place = [this.centre[0], this.centre[1] - this.reach[1] * this.scale.share(time)];
      pen.strokeText(name, ...place);
      pen.fillText(name, ...place);
    }
    pen.fillStyle = this.colours.ink;
    pen.beginPath();
    pen.arc(...this.centre, 6, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
  }
}
