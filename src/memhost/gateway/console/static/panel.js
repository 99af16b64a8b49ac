// Parts of a page that load: waiting, failure, late answers and paging are dealt with here.

import { h, refill } from "./dom.js";
import { failure } from "./parts.js";

/** An element that shows what `render` gives, and again on `reload()`. The latest call wins. */
export function panel(render) {
  const element = h(".panel");
  let latest = 0;
  let rendered = null;
  element.reload = async () => {
    const mine = ++latest;
    element.ariaBusy = "true";
    const retry = h("button", { onclick: element.reload }, "Try again");
    const content = await render().catch((error) => h(".failure", failure(error), retry));
    if (mine !== latest) return;
    element.ariaBusy = null;
    // If nothing is new, what the reader has selected or unfolded stays as it is.
    const fresh = h("div", content);
    if (fresh.isEqualNode(rendered)) return;
    rendered = fresh.cloneNode(true);
    refill(element, [...fresh.childNodes]);
  };
  element.reload();
  return element;
}

/** A panel over `fetchPage(cursor)`. A reload fetches as many pages as were shown. */
export function paged(fetchPage, render) {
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
  });
  element.restart = () => {
    pages = 1;
    element.reload();
  };
  return element;
}
