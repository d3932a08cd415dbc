// Sends one change at a time, and retries until the console reports whether it was saved.

import { byId, remembered } from "./dom.js";
import { post } from "./server.js";

const SHOWN_AFTER_MS = 400, ANSWER_WITHIN_MS = 8000, LONGEST_PAUSE_MS = 5000;
// The request whose outcome was still unknown when the page was last closed or reloaded.
export const [unsettled, keep] = remembered("unsettled", null);

const say = (text) => Object.assign(byId("saving"), { textContent: text, hidden: !text });

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Returns the console's response, or throws its error. Retrying is safe, because the console ignores a repeated
// request.
export async function send(request) {
  keep(request);
  const timer = setTimeout(() => say("Saving…"), SHOWN_AFTER_MS);
  try {
    for (let attempt = 0; ; attempt++) {
      try {
        return await post(request.name, request.body, AbortSignal.timeout(ANSWER_WITHIN_MS));
      } catch (error) {
        // A 4xx status is final. The console's own 5xx is final only on the first attempt, because an earlier attempt
        // may have succeeded. A proxy's 5xx says nothing about any attempt.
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
