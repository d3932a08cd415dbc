// Sends one change at a time, and again until the console has said what became of it.

import { byId, remembered } from "./dom.js";
import { post } from "./server.js";

const SHOWN_AFTER_MS = 400, ANSWER_WITHIN_MS = 8000, LONGEST_PAUSE_MS = 5000;
// The request whose fate was not known when the page was last closed.
export const [unsettled, keep] = remembered("unsettled", null);

const say = (text) => Object.assign(byId("saving"), { textContent: text, hidden: !text });

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Gives the console's answer, or throws its refusal. The console ignores a request that it has already carried out.
export async function send(request) {
  keep(request);
  const timer = setTimeout(() => say("Saving…"), SHOWN_AFTER_MS);
  try {
    for (let attempt = 0; ; attempt++) {
      try {
        return await post(request.name, request.body, AbortSignal.timeout(ANSWER_WITHIN_MS));
      } catch (error) {
        // A failure of the console's own says nothing about an earlier attempt, and a proxy's about none.
        if (error.status < 500 || (error.isOurs && !attempt)) throw error;
      }
      clearTimeout(timer);
      say("The console has not answered, so it is not known yet whether this was saved. Trying again…");
      await new Promise((resume) => setTimeout(resume, Math.min(LONGEST_PAUSE_MS, 250 * 2 ** attempt)));
    }
  } finally {
    clearTimeout(timer);
    say("");
    keep(null);
  }
}
