// Parts of a page that load: waiting, failure, late answers, staleness and paging are dealt with here.

import { h, refill } from "./dom.js";
import { failure } from "./parts.js";

/** Reloads the page's panels after a write. Otherwise only those that time alone can change. */
export function reloadPanels(changed) {
  for (const element of document.querySelectorAll("main .panel")) {
    if (element.follows === "time" || element.failed || (changed && element.follows)) {
      element.reload();
    }
  }
}

/**
 * An element that shows what `render(element)` gives. It `follows` "writes", "time" or nothing.
 * `restart()` loads at once and drops earlier answers, and `reload()` waits its turn.
 */
export function panel(render, follows = "writes") {
  const element = Object.assign(h(".panel"), { follows });
  let latest = 0;
  let rendered, loading, again;

  async function load() {
    const mine = ++latest;
    [loading, again] = [true, false];
    let failed = false;
    const content = await render(element).catch((error) => {
      failed = true;
      return h(".failure", failure(error), h("button", { onclick: load }, "Try again"));
    });
    if (mine !== latest) return;
    Object.assign(element, { failed, ariaBusy: null });
    // If nothing is new, what the reader has selected or unfolded stays as it is.
    const fresh = h("div", content);
    if (!fresh.isEqualNode(rendered ?? null)) {
      rendered = fresh.cloneNode(true);
      refill(element, [...fresh.childNodes]);
    }
    loading = false;
    element.dispatchEvent(new Event("shown"));
    if (again) load();
  }

  element.reload = () => (loading ? (again = true) : load());
  element.restart = () => {
    element.ariaBusy = "true";
    load();
  };
  element.restart();
  return element;
}

/** A panel over `fetchPage(cursor)`. A reload fetches as many pages as were shown. */
export function paged(fetchPage, render, follows) {
  let pages = 1;
  const element = panel(async () => {
    const items = [];
    let page;
    for (let n = 0; n < pages && (!page || page.next_cursor); n++) {
      page = await fetchPage(page?.next_cursor);
      items.push(...page.items);
    }
    const more = () => {
      pages++;
      element.reload();
    };
    return [
      render(items, page),
      page.next_cursor && h("button.more", { onclick: more }, "Show more"),
    ];
  }, follows);
  const { restart } = element;
  element.restart = () => {
    pages = 1;
    restart();
  };
  return element;
}
