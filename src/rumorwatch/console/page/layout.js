// The radial layout of a tree. Later nodes are further from the centre, and each branch has its own sector.

const TICKS = [[60, "1m"], [600, "10m"], [3600, "1h"], [21600, "6h"], [86400, "24h"], [259200, "72h"], [2592000, "30d"], [31536000, "1y"]];
const GOLDEN = (Math.sqrt(5) - 1) / 2;

// The scale is logarithmic, because most of a cascade arrives in its first minutes and its tail takes weeks.
export function timeScale(seconds) {
  const last = Math.max(60, seconds.findLast((time) => time != null) ?? 0);
  const knee = Math.min(60, last / 10), length = Math.log1p(last / knee);
  return {
    share: (time) => (time == null ? 1 : Math.log1p(time / knee) / length),
    time: (share) => knee * Math.expm1(share * length),
    ticks: TICKS.filter(([time]) => time <= last),
  };
}

// Returns each node's angle. It does not recurse, because a chain of replies may be thousands deep.
export function angles(parents) {
  const children = parents.map(() => []);
  // Siblings are scattered, because in order of time they would form a meaningless spiral.
  const scattered = [...parents.keys()].slice(1).sort((a, b) => ((a * GOLDEN) % 1) - ((b * GOLDEN) % 1));
  for (const node of scattered) children[parents[node]].push(node);
  const order = [0];
  for (const node of order) for (const child of children[node]) order.push(child);

  const leaves = new Float64Array(parents.length), descendants = new Uint32Array(parents.length);
  for (const node of order.slice(1).reverse()) {
    leaves[parents[node]] += leaves[node] ||= 1;
    descendants[parents[node]] += descendants[node] + 1;
  }
  const start = new Float64Array(parents.length), angle = new Float64Array(parents.length);
  for (const node of order) {
    let at = start[node];
    angle[node] = (2 * Math.PI * (at + leaves[node] / 2)) / (leaves[0] || 1);
    for (const child of children[node]) {
      start[child] = at;
      at += leaves[child];
    }
  }
  return { angle, descendants };
}

// Counts the values up to and including the limit. The values must be in ascending order.
export function countUpTo(values, limit) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
