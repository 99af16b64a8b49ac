// Unsaved text. It outlasts Back, a reload and an expired token, but not the tab or signing out.

const PREFIX = "memhost.draft:";

export function draftOf(...names) {
  const key = PREFIX + names.join(":");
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
