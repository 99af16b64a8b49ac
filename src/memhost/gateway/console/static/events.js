// A workspace's event stream, read with fetch because EventSource cannot send a token.

import { request, within } from "./api.js";

const RETRY_MS = 2000;

/** Calls `wake` when the stream opens, has an event or breaks, until aborted. */
export async function follow(workspace, wake, signal) {
  while (!signal.aborted) {
    try {
      const response = await request(`${within(workspace)}/events`, { signal });
      wake();
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk; !(chunk = await reader.read()).done;) {
        if (!/^:.*\s*$/.test(chunk.value)) wake(); // more than a heartbeat
      }
    } catch {
      // The poll that follows reports what is wrong.
    }
    if (signal.aborted) return;
    wake();
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
