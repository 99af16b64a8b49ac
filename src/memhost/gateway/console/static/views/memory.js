// Search. Without a query, the records, newest first.

import { call } from "../api.js";
import { h } from "../dom.js";
import { day } from "../format.js";
import { paged } from "../panel.js";
import { empty, lacking, notice } from "../parts.js";
import { amend, here } from "../route.js";
import { session } from "../session.js";
import { browser, kindFilter, kindsOf, row } from "./browser.js";

const TYPING_MS = 200;
const MOST_HITS = 50;

export function memory(place) {
  if (!session.may("read")) return { content: lacking("read", "Searching") };
  const { workspace } = place;
  let typing;
  const search = () => box.isConnected && amend({ q: box.value.trim() });
  const box = h("input", {
    type: "search",
    value: place.q,
    "aria-label": "Search",
    placeholder: "Search records and turns",
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(search, TYPING_MS);
    },
    onchange: search,
  });

  function fetchPage(cursor) {
    const [query, kinds] = [here().q, kindsOf(here())];
    if (query) return call(workspace, "memory.query", { query, kinds, limit: MOST_HITS });
    return call(workspace, "recall.index", { kinds, cursor });
  }

  const rows = (items, { warnings }) => [
    warnings.map((warning) => notice("warn", warning)),
    items.length ? items.map((item) => row(item, day(item.at), addedBy(item))) : nothing(here()),
    here().q && items.length === MOST_HITS
      ? h("p.more.muted", `These are the best ${MOST_HITS}. Add a word to narrow them.`)
      : null,
  ];
  return browser(place, [box, kindFilter(place)], paged(fetchPage, rows));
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

function nothing({ workspace, q, kind }) {
  if (q)
    return empty(
      `Nothing matches “${q}”`,
      kind ? "Try all kinds, or other words." : "Try other words, or fewer.",
    );
  if (kind) return empty("Nothing of this kind yet", "Choose all kinds to see the rest.");
  return empty(
    "No records yet",
    `Try \`memhost ingest PATH -w ${workspace}\` on a transcript. Records appear here as they are made.`,
  );
}
