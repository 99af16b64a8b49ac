// Where the user is, kept in the fragment: #/WORKSPACE/PAGE?q=...&open=KIND/SLUG

export function here() {
  const [, workspace, page, query] = location.hash.match(/^(?:#\/([\w-]*)\/?(\w*)[^?]*\??(.*))?/);
  return { ...Object.fromEntries(new URLSearchParams(query)), workspace, page: page || "memory" };
}

export function href({ workspace, page = "memory", ...rest }) {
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

export function parseName(name) {
  const [kind, ...segments] = name.split("/");
  return { kind, slug: segments.join("/") };
}

/** Changes the place without a step in the history, as befits each letter typed. */
export const amend = (changes) => location.replace(href({ ...here(), ...changes }));
