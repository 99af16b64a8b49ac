// Unsaved text. It outlasts Back, a reload and an expired token, but not the tab or signing out.

import { session } from "./session.js";

const PREFIX = "memhost.draft:";

export function draftOf(...names) {
  // Another person may sign in to the tab after a token has expired.
  const key = PREFIX + JSON.stringify([session.grant.runtime_id, session.grant.author, ...names]);
  return {
    saved: JSON.parse(sessionStorage.getItem(key)),
    keep(fields) {
      try {
        sessionStorage.setItem(key, JSON.stringify(fields));
      } catch {
        // The storage is full. The text is still in the form.
      }
    },
    discard: () => sessionStorage.removeItem(key),
  };
}

export function discardDrafts() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
}
