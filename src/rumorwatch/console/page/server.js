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

// Returns a `get` that cancels its previous request, so that a slow response cannot replace a newer one. The cancelled
// call returns null.
export function newestOnly(name) {
  let running;
  return async (query) => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      const found = await get(name, query, signal);
      return signal.aborted ? null : found;
    } catch (error) {
      if (signal.aborted) return null;
      throw error;
    }
  };
}
