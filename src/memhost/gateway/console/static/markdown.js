// Enough Markdown to read a record by. Tags, links and images stay as they were written.

import { h } from "./dom.js";
import { withCode } from "./parts.js";

const FRONT_MATTER = /^---\n(?:[^]*?\n)?---(?:\n|$)/;
const FENCE = /^```.*\n([^]*?)^```[ \t]*$/m;

export const bodyOf = (content) => content.replace(FRONT_MATTER, "").trim();

export function markdown(text) {
  return h(
    ".prose",
    text.split(FENCE).map((part, i) => (i % 2 ? h("pre", part) : part.split("\n").map(line))),
  );
}

function line(text) {
  const [start, heading, marker] = text.match(/^(#{1,6}) |^\s*([-*]|\d+\.) /) ?? [""];
  const rest = withCode(text.slice(start.length));
  if (heading) return h("h3", rest);
  if (marker)
    return h("p.item", h("span.marker", /\d/.test(marker) ? marker : "•"), h("span", rest));
  return text.trim() ? h("p", rest) : null;
}
