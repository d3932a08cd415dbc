// Requests to the console.

async function answer(path, options) {
  let response;
  try {
    // A page that was opened with a password in its address may not fetch relative to that.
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

// A `get` that gives up its previous request, which then gives null, so that a slow answer cannot replace a newer one.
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
