// Requests to the console.

async function answer(path, options) {
  let response;
  try {
    // The base URL is rebuilt, because fetch refuses one that holds a password, as the page's address may.
    response = await fetch(new URL(path, location.origin + location.pathname), options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("the console does not answer");
  }
  if (response.ok) return response.json();
  const isOurs = response.headers.get("Content-Type")?.includes("json");
  const { error, conflicts } = isOurs ? await response.json() : { error: await response.text() };
  throw Object.assign(new Error(error), { status: response.status, isOurs, conflicts });
}

export const get = (name, query = {}, signal) => answer(`api/${name}?${new URLSearchParams(query)}`, { signal });

export const post = (name, body, signal) =>
  answer(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });

// Returns a `get` that cancels its previous request, so that a slow response cannot replace a newer one. Only the newest
// response is passed to its call's `use`. A cancelled call ends as the newest one does, so whoever awaits any call can
// rely on data that was requested no earlier than that call.
export function newestOnly(name) {
  let running, newest;
  async function request(query, signal, use) {
    const found = await get(name, query, signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
    return signal.aborted ? newest : use(found);
  }
  return (query, use = (found) => found) => {
    running?.abort();
    running = new AbortController();
    return (newest = request(query, running.signal, use));
  };
}
