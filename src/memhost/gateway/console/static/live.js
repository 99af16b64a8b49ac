// Knows when a workspace's pages are stale. Every write changes the status's `last_audit_id`, so
// this polls that, and an event only makes it look sooner. Nothing shown comes from the stream.

import { call } from "./api.js";
import { follow } from "./events.js";

const POLL_MS = 2000;
const BURST_MS = 150;
const SILENCE_MS = 15000;

let lookSoon = () => {};

/** Call it after a write, so that the page does not wait for the next poll. */
export const refresh = () => lookSoon();

/** Calls `listener({status, changed})` after each poll, or `listener({error})`, until aborted. */
export function watch(workspace, first, listener, signal) {
  let known = first.last_audit_id;
  let timer, stream, polling, again;

  async function poll() {
    [polling, again] = [true, false];
    const patience = { signal: AbortSignal.timeout(SILENCE_MS) };
    const status = await call(workspace, "workspace.status", {}, patience).catch((error) => error);
    polling = false;
    if (signal.aborted) return;
    const failed = status instanceof Error;
    listener(failed ? { error: status } : { status, changed: status.last_audit_id !== known });
    known = failed ? null : status.last_audit_id;
    schedule(again ? BURST_MS : POLL_MS);
  }

  function schedule(delay) {
    clearTimeout(timer);
    again = delay === BURST_MS;
    if (!document.hidden && !signal.aborted) timer = setTimeout(poll, delay);
  }

  lookSoon = () => {
    if (polling) again = true;
    else if (!again) schedule(BURST_MS);
  };

  // A browser has six connections to a host, so a hidden tab gives its own back.
  function followWhileSeen() {
    stream?.abort();
    stream = new AbortController();
    if (document.hidden) return;
    follow(workspace, refresh, AbortSignal.any([signal, stream.signal]));
    if (!polling) schedule(BURST_MS);
  }

  document.addEventListener("visibilitychange", followWhileSeen, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  followWhileSeen();
}
