// Draws the growth curve, on the same time scale as the slider.

import { fill, svg } from "./dom.js";
import { countUpTo } from "./layout.js";
import { whole } from "./words.js";

// These margins align the ends of the curve with the ends of the slider.
const LEFT = 44, RIGHT = 8, TOP = 8, BOTTOM = 18;

// Draws the curve, and returns a function that moves its cursor.
export function drawGrowth(chart, shares, scale) {
  const width = Math.max(1, chart.clientWidth - LEFT - RIGHT), floor = chart.clientHeight - BOTTOM;
  const x = (share) => LEFT + share * width, y = (size) => floor - ((floor - TOP) * size) / shares.length;
  let path = `M${LEFT} ${floor}`;
  for (let pixel = 0; pixel <= width; pixel++) path += `H${LEFT + pixel}V${y(countUpTo(shares, pixel / width)).toFixed(1)}`;
  const cursor = svg("line", { class: "cursor", y1: TOP, y2: floor });
  fill(chart,
    scale.ticks.map(([time, name]) => {
      const at = x(scale.share(time));
      return [
        svg("line", { class: "rule", x1: at, x2: at, y1: TOP, y2: floor }),
        svg("text", { x: Math.min(at, x(1) - 4), y: floor + 13, "text-anchor": "middle" }, name),
      ];
    }),
    svg("text", { x: LEFT - 5, y: TOP + 4, "text-anchor": "end" }, whole(shares.length)),
    svg("text", { x: LEFT - 5, y: floor + 3, "text-anchor": "end" }, "0"),
    svg("path", { class: "under", d: `${path}V${floor}Z` }),
    svg("path", { class: "curve", d: path }),
    cursor,
  );
  return (share) => ["x1", "x2"].forEach((name) => cursor.setAttribute(name, x(share)));
}
