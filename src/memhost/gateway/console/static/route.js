// Where the user is, kept in the fragment: #/WORKSPACE/PAGE?q=...&open=KIND/SLUG
// Only this file changes the address. A view is given its place, and is told when that changes.

export function here() {
  const [, workspace, page, query] = location.hash.match(
    /^(?:#\/([^/?]*)\/?([^/?]*)[^?]*\??(.*))?/,
  );
  return { ...Object.fromEntries(new URLSearchParams(query)), workspace, page: page || "memory" };
}

export function href({ workspace, page = "memory", ...rest }) {
  if (!workspace) return "#/";
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#/${workspace}/${page}${query && "?"}${query.replaceAll("%2F", "/")}`;
}

/** The address of a record or turn, beside the present list if there is one. */
export function hrefOf({ kind, slug, workspace_id }) {
  const place = here();
  const list = ["memory", "timeline"].includes(place.page) ? place : { workspace: place.workspace };
  const from = workspace_id === place.workspace ? null : workspace_id;
  return href({ ...list, open: `${kind}/${slug}`, from, tab: null });
}

/** Takes `kind/slug` or `kind:slug`. */
export function parseName(name) {
  const [, kind, slug] = name.match(/^([^/:]*).?(.*)/s);
  return { kind, slug };
}

export function onNavigation(listener, signal) {
  for (const type of ["popstate", "navigation"]) addEventListener(type, listener, { signal });
}

function set(method, address, state = null) {
  history[method](state, "", address);
  dispatchEvent(new Event("navigation"));
}

export function visit(address) {
  if (address !== location.hash) set("pushState", address);
}

/** Changes the place, as a step that Back undoes. */
export const go = (changes) => visit(href({ ...here(), ...changes }));

/** Changes the place without a step in the history. */
export const amend = (changes) => set("replaceState", href({ ...here(), ...changes }));

/** Follows the search box. The letters of one search make one step, and a first search none yet. */
export function typeSearch(q) {
  const [before, typing] = [here().q ?? "", history.state?.typing];
  if (q === before) return;
  const address = href({ ...here(), q });
  const goesOn = typing && q && (q.startsWith(before) || before.startsWith(q));
  if (goesOn) set("replaceState", address, history.state);
  else if (before) set("pushState", address, { typing: true });
  else set("replaceState", address, { typing: true, replaced: location.hash });
}

/** Ends a search. Back then leads to the place from which it was typed. */
export function submitSearch(q) {
  typeSearch(q);
  const [address, replaced] = [location.hash, history.state?.replaced];
  history.replaceState(null, "", replaced ?? address);
  if (location.hash !== address) history.pushState(null, "", address);
}
