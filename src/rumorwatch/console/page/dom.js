// Builds elements. A string only ever becomes a text node, so no post can become markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shown = new WeakMap();

// Rebuilds a node only if its data has changed, which preserves the reader's selection and focus.
export function redraw(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) !== key) fill(node, build());
  shown.set(node, key);
}

// Returns a value that survives reloads of this tab, and a function that stores a new one.
export const remembered = (name, initial) => [
  JSON.parse(sessionStorage.getItem(name)) ?? initial,
  (value) => sessionStorage.setItem(name, JSON.stringify(value)),
];

let toastTimer;

export function toast(text, failed = false) {
  Object.assign(byId("toast"), { textContent: text, hidden: false, className: failed ? "failed" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), failed ? 8000 : 2500);
}
