// Search. Without a query, the records, newest first.

import { may } from "../access.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { OF_RECORDS, isFiltered, requestOf } from "../filters.js";
import { day } from "../format.js";
import { empty, notice } from "../parts.js";
import { submitSearch, typeSearch } from "../route.js";
import { browser, row } from "./browser.js";
import { offerAdd } from "./editor.js";

const TYPING_MS = 200;
const MOST_HITS = 50;
const MOST_INHERITED = 1000;

export function memory(place, scope) {
  let typing;
  const box = h("input", {
    type: "search",
    value: place.q,
    "aria-label": "Search",
    placeholder: "Search records and turns",
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => typeSearch(box.value.trim()), TYPING_MS);
    },
    onkeydown({ key, isComposing }) {
      if (key !== "Enter" || isComposing) return;
      clearTimeout(typing);
      submitSearch(box.value.trim());
    },
  });
  scope.signal.addEventListener("abort", () => clearTimeout(typing));

  const add = h("button.primary", { onclick: () => offerAdd(place.workspace) }, "Add…");
  const controls = h(".search", box, may("memory.add") && add);
  const view = browser(place, scope, { name: "Memory", controls, fetchPage, render });

  function moved(next) {
    clearTimeout(typing);
    if (box.value.trim() !== (next.q ?? "")) box.value = next.q ?? "";
    view.moved(next);
  }

  return { content: view.content, moved };
}

async function fetchPage({ workspace, q, ...place }, cursor) {
  const filters = requestOf(place);
  if (q) {
    const search = { query: q, complete: true, limit: MOST_HITS };
    return call(workspace, "memory.query", { ...filters, ...search });
  }
  const { workspace_ids: ancestors } = await call(workspace, "workspace.ancestors");
  if (!ancestors.length) return call(workspace, "recall.index", { ...filters, cursor });
  // Naming the workspace adds what it inherits, but gives only one page.
  const inheriting = { workspaces: [workspace], limit: MOST_INHERITED };
  return { ...(await call(workspace, "recall.index", { ...filters, ...inheriting })), ancestors };
}

function render(place, items, { warnings, ancestors }) {
  const most = place.q ? MOST_HITS : ancestors && MOST_INHERITED;
  const cut = place.q
    ? `These are the best ${most}. Add a word to narrow them.`
    : `These are the newest ${most}. Search or filter for the rest.`;
  return [
    warnings.map((warning) => notice("warn", warning)),
    ancestors && h("p.hint", `This workspace inherits the records of ${ancestors.join(", ")}.`),
    items.length ? items.map((item) => row(item, day(item.at), addedBy(item))) : nothing(place),
    items.length === most && h("p.more.muted", cut),
  ];
}

/** What the excerpt says that the title does not. */
function addedBy({ title, excerpt = "" }) {
  const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const start = title.replace(/…$/, "");
  if (letters(excerpt) === letters(title)) return null;
  return excerpt.startsWith(start)
    ? `…${excerpt.slice(start.length).replace(/^[.\s]+/, "")}`
    : excerpt;
}

function nothing(place) {
  const { workspace, q, status } = place;
  if (q && status === "archived")
    return empty("Archived records are not searched", "Clear the search to list them.");
  if (isFiltered(place, OF_RECORDS))
    return empty("Nothing passes these filters", "Clear one to see more.");
  if (q) return empty(`Nothing matches “${q}”`, "Try other words, or fewer.");
  return empty(
    "No records yet",
    `Try \`memhost ingest PATH -w ${workspace}\` on a transcript. Records appear here as they are made.`,
  );
}
