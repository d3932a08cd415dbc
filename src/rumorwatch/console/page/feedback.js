// The feedback view, which compares the live scores with the verdicts.

import { byId, el, redraw, svg } from "./dom.js";
import { newestOnly } from "./server.js";
import { NAMES, count, decimal, percent, whole } from "./words.js";

const fetchFeedback = newestOnly("feedback");

export const refresh = () => fetchFeedback({}, (found) => redraw(byId("feedback"), found, () => page(found)));

function page({ verdicts, trained_on: trainedOn, models, classes, windows }) {
  const total = Object.values(verdicts).reduce((sum, number) => sum + number, 0);
  return el("div", {},
    el("header", {}, el("h1", {}, "The scores against the verdicts"), el("a", { class: "button", href: "reviews.csv", download: "" }, "Export verdicts as CSV")),
    el("p", { class: "facts" },
      el("span", {}, count(total, "verdict")),
      Object.keys(NAMES).filter((name) => verdicts[name]).map((name) => el("span", { class: "chip", "data-label": name }, `${NAMES[name]} ${whole(verdicts[name])}`)),
      models.length > 0 && el("span", {}, `scored by ${models.join(", ")}`),
    ),
    el("p", { class: "caveat" },
      el("b", {}, "Reviewed cascades only. "),
      "People review what ranks high, and see its score first, so these figures do not describe the whole stream. Each score is the one given at the time.",
      trainedOn > 0 && ` Left out, because the model was trained on them: ${count(trainedOn, "cascade")}.`,
    ),
    windows.length
      ? el("div", { class: "windows" }, windows.map((one) => card(one, classes)))
      : el("p", { class: "card empty" }, "Figures appear once a cascade that is new to the model has both a score and a verdict."),
  );
}

function card({ window, cascades, stories, figures }, classes) {
  const headline = (name, key) => {
    const bounds = figures.intervals[key];
    return el("div", {}, el("small", {}, name), el("b", { class: "number", "data-figure": key }, decimal(figures[key])),
      el("small", {}, bounds ? `95%: ${bounds.map(decimal).join(" to ")}` : "too few stories to trust"));
  };
  return el("section", { class: "card", "data-window": window },
    el("h2", {}, `After ${window}`, el("small", {}, `${count(cascades, "cascade")} of ${count(stories, "story", "stories")}`)),
    el("div", { class: "headline" }, headline("Macro-F1", "macro_f1"), headline("Calibration error", "calibration_error")),
    el("h3", {}, `Verdicts by the model's likeliest class: ${percent(figures.accuracy)} agree`),
    confusion(figures, classes),
    el("h3", {}, "How often it is right, by how sure it was"),
    reliability(figures.reliability, cascades),
  );
}

function confusion({ confusion: counts, f1 }, classes) {
  const used = [...classes.keys()].filter((at) => counts.some((row, other) => row[at] || counts[at][other]));
  return el("table", {},
    el("thead", {}, el("tr", {}, el("th", {}, "Verdict"), used.map((at) => el("th", {}, `${NAMES[classes[at]]}?`)), el("th", {}, "F1"))),
    el("tbody", {}, used.map((row) => el("tr", {},
      el("th", { class: "key", "data-label": classes[row] }, NAMES[classes[row]]),
      used.map((column) => el("td", { class: row === column ? "agreed" : null }, whole(counts[row][column]))),
      el("td", {}, decimal(f1[classes[row]])),
    ))),
  );
}

function reliability(bins, cascades) {
  const x = (share) => 40 + 244 * share, y = (share) => 182 - 170 * share;
  return svg("svg", { class: "reliability", viewBox: "0 0 300 216", role: "img", "aria-label": "Reliability diagram" },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("line", { class: "rule", x1: x(0), x2: x(1), y1: y(share), y2: y(share) }),
      svg("text", { x: x(0) - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
      svg("text", { x: x(share), y: y(0) + 15, "text-anchor": "middle" }, percent(share)),
    ]),
    svg("text", { x: x(0.5), y: 213, "text-anchor": "middle" }, "Calibrated scores lie on the dashed line"),
    svg("line", { class: "ideal", x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
    bins.map((bin) => svg("circle", { cx: x(bin.confidence), cy: y(bin.accuracy), r: 2.5 + 9 * Math.sqrt(bin.cascades / cascades) },
      svg("title", {}, `${count(bin.cascades, "cascade")}: ${percent(bin.confidence)} sure, ${percent(bin.accuracy)} right`),
    )),
  );
}
