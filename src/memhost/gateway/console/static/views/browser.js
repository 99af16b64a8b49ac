// A list beside the record or turn that is open. On a narrow screen, one of the two.

import { fill, h } from "../dom.js";
import { OF_RECORDS, filterBar } from "../filters.js";
import { paged, panel } from "../panel.js";
import { empty, hasEnded, kindTag, marks, meta } from "../parts.js";
import { here, href, hrefOf, parseName } from "../route.js";
import { record } from "./record.js";
import { turn } from "./turn.js";

const NARROWING = ["q", ...OF_RECORDS.map(({ name }) => name)];

const keyOf = ({ workspace, from, open }) => `${from ?? workspace}:${open}`;

export function row(item, when, excerpt) {
  const place = here();
  const key = `${item.workspace_id}:${item.kind}/${item.slug}`;
  const attributes = {
    href: hrefOf(item),
    "data-key": key,
    "data-ended": hasEnded(item),
    "aria-current": key === keyOf(place) && "true",
  };
  return h(
    "a.row",
    attributes,
    meta(
      kindTag(item.kind),
      ...marks({ ...item, state: item.state !== "open" && item.state }),
      item.workspace_id !== place.workspace && `from ${item.workspace_id}`,
      item.worker_id,
      when,
    ),
    h("strong", item.title),
    excerpt ? h("p.excerpt", excerpt) : null,
  );
}

/** `fetchPage(place, cursor)` and `render(place, items, page)` make the list. */
export function browser(place, { setTitle }, { name, controls, fetchPage, render }) {
  const filters = filterBar(place, OF_RECORDS);
  const list = paged(
    (cursor) => fetchPage(place, cursor),
    (items, page) => render(place, items, page),
  );
  const back = h("a.back", "← Back to the list");
  const side = h(".detail");
  const head = h(".controls", h("h1.unseen", name), controls, filters);
  const content = h(".browser", h(".list", head, list), side);
  const rowOf = (key) => [...list.querySelectorAll("a.row")].find((row) => row.dataset.key === key);
  let detail;

  function open() {
    content.classList.toggle("reading", Boolean(place.open));
    list.querySelector("a.row[aria-current]")?.removeAttribute("aria-current");
    rowOf(keyOf(place))?.setAttribute("aria-current", "true");
    setTitle();
    if (!place.open) {
      detail = null;
      const advice = "Choose from the list to see a record and the words that it rests on.";
      return fill(side, empty("Nothing is open", advice));
    }
    const [workspace, name] = [place.from ?? place.workspace, parseName(place.open)];
    const view = name.kind === "observation" ? turn : record;
    const own = panel((element) => view(workspace, name, place, element));
    own.addEventListener(
      "shown",
      () => own === detail && setTitle(own.querySelector("h1")?.textContent),
    );
    detail = Object.assign(own, { tabIndex: -1 });
    fill(side, back, detail).scrollTop = 0;
  }

  function moved(next) {
    const before = place;
    const differ = (names) => names.some((name) => before[name] !== next[name]);
    place = next;
    linkBack();
    filters.show(place);
    if (differ(NARROWING)) list.restart();
    if (!differ(["open", "from"])) return detail?.restart(); // for its tab, and its links
    open();
    // The focus goes into what was opened, and afterwards back to its row.
    (detail ?? rowOf(keyOf(before)) ?? list.querySelector("a.row"))?.focus();
  }

  const linkBack = () => (back.href = href({ ...place, open: null, from: null, tab: null }));

  linkBack();
  open();
  return { content, moved };
}
