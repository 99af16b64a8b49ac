// A workspace's event stream, read with fetch because EventSource cannot send a token.

import { request, within } from "./api.js";

const RETRY_MS = 2000;
const SILENCE_MS = 15000; // three heartbeats

/** Reports `opened`, `heartbeat`, `event`, `lost` and `refused` to the listener, until aborted. */
export async function follow(workspace, listener, signal) {
  let headers = {};
  while (!signal.aborted) {
    const silence = new AbortController();
    let watchdog;
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
    };
    try {
      heard();
      const options = { headers, signal: AbortSignal.any([signal, silence.signal]) };
      const response = await request(`${within(workspace)}/events`, options);
      listener.opened();
      for await (const message of messages(response)) {
        heard();
        const data = message.match(/(?:^|\n)data: ([^\n]*)/);
        const event = data && JSON.parse(data[1]);
        if (event) headers = { "Last-Event-ID": event.id };
        event ? listener.event(event) : listener.heartbeat();
      }
    } catch (error) {
      if (error.code === "permission_denied" || error.code === "invalid_request")
        return listener.refused(error);
    } finally {
      clearTimeout(watchdog);
    }
    if (signal.aborted) return;
    listener.lost();
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const parts = (unfinished + chunk.value).split("\n\n");
    unfinished = parts.pop();
    yield* parts;
  }
}
