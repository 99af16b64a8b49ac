// Builds elements from the tokens of `memory.render`. The gateway parses, so no HTML is involved.

import { h } from "./dom.js";
import { hrefOf } from "./route.js";

const PLAIN = "p ul li blockquote em strong s code pre br hr table thead tbody tr th td".split(" ");

export function markdown(workspace, tokens) {
  const open = [h(".prose")];
  for (const token of tokens) {
    if (token.nesting < 0) open.pop();
    else if (!token.tag) open.at(-1).append(token.text);
    else {
      const element = elementOf(workspace, token);
      const scrolls = token.tag === "table";
      open.at(-1).append(scrolls ? h(".table", { tabindex: 0 }, element) : element);
      if (token.nesting > 0) open.push(element);
    }
  }
  return open[0];
}

function elementOf(workspace_id, { tag, text, url, record, start }) {
  if (tag === "a" && record) return h("a", { href: hrefOf({ ...record, workspace_id }) });
  if (tag === "a" && url) return h("a", { href: url, rel: "noreferrer", target: "_blank" });
  if (tag === "a") return h("span.unlinked", { title: "There is no such record" });
  if (tag === "ol") return h("ol", { start });
  if (/^h\d$/.test(tag)) return h(`h${Math.max(tag[1], 2)}`); // the record's title is the first
  return h(PLAIN.includes(tag) ? tag : "span", text);
}
