// A list beside the record or turn that is open. On a narrow screen, one of the two.

import { fill, h } from "../dom.js";
import { panel } from "../panel.js";
import { badge, empty, kindTag, meta, personal, select, untrusted } from "../parts.js";
import { amend, here, href, hrefOf, parseName } from "../route.js";
import { record } from "./record.js";
import { turn } from "./turn.js";

const KINDS =
  "decision request pattern skill episode knowledge summary schema ticket objective workflow document";

export const kindsOf = ({ kind }) => (kind ? [kind] : undefined);

export function kindFilter(place) {
  const kinds = Object.fromEntries(KINDS.split(" ").map((kind) => [kind, kind]));
  return select("Kind", { "": "All kinds", ...kinds, observation: "turn" }, place.kind, (kind) =>
    amend({ kind }),
  );
}

export function row(item, when, excerpt) {
  const { workspace, open, from } = here();
  const name = `${item.kind}/${item.slug}`;
  const current = name === open && item.workspace_id === (from ?? workspace);
  const attributes = {
    href: hrefOf(item),
    "data-key": `${item.workspace_id}:${name}`,
    "aria-current": current && "true",
  };
  const state = item.status && item.status !== "open" && badge(item.status);
  return h(
    "a.row",
    attributes,
    meta(
      kindTag(item.kind),
      state,
      untrusted(item),
      personal(item),
      item.workspace_id !== workspace && `from ${item.workspace_id}`,
      item.worker_id,
      when,
    ),
    h("strong", item.title),
    excerpt ? h("p.excerpt", excerpt) : null,
  );
}

export function browser(place, controls, list) {
  const side = h(".detail");
  const content = h(".browser", h(".list", h(".controls", controls), list), side);
  let detail;

  function open() {
    const { workspace, from, open } = place;
    content.classList.toggle("reading", Boolean(open));
    if (!open) {
      detail = null;
      return fill(
        side,
        empty(
          "Nothing is open",
          "Choose from the list to see a record and the words that it rests on.",
        ),
      );
    }
    const name = parseName(open);
    detail = panel(() =>
      (name.kind === "observation" ? turn : record)(from ?? workspace, name, place.tab),
    );
    // Worked out at the click, as the search may have changed since.
    const onclick = (event) =>
      (event.currentTarget.href = href({ ...here(), open: null, from: null, tab: null }));
    fill(
      side,
      h("a.back", { href: href({ workspace }), onclick }, "← Back to the list"),
      detail,
    ).scrollTop = 0;
  }

  function moved(next) {
    const before = place;
    const differ = (...names) => names.some((name) => before[name] !== next[name]);
    place = next;
    for (const field of content.querySelectorAll(".controls > *")) {
      const value = next[field.matches("select") ? "kind" : "q"] ?? "";
      if (field !== document.activeElement) field.value = value;
    }
    if (differ("q", "kind")) list.restart();
    if (differ("open", "from")) {
      open();
      markOpenRow();
    } else if (differ("tab")) detail?.reload();
  }

  function markOpenRow() {
    const key = `${place.from ?? place.workspace}:${place.open}`;
    for (const row of list.querySelectorAll("a.row"))
      row.ariaCurrent = row.dataset.key === key ? "true" : null;
  }

  open();
  return { content, moved, reload: () => [list, detail].forEach((part) => part?.reload()) };
}
