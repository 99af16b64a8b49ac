// Enough Markdown to read a record by. Tags, links and images stay as they were written.

import { h } from "./dom.js";
import { table, withCode } from "./parts.js";

const FRONT_MATTER = /^---\n(?:[^]*?\n)?---(?:\n|$)/;
const FENCE = /^```.*\n([^]*?)^```[ \t]*$/m;
const TABLE = /^(\|.*\n\|[-:| ]+$(?:\n\|.*)*)/m;

export const bodyOf = (content) => content.replace(FRONT_MATTER, "").trim();

export function markdown(text) {
  const lines = (part) => part.split("\n").map(line);
  const blocks = (part) => around(TABLE, part, grid, lines);
  const code = (part) => h("pre", part);
  return h(".prose", around(FENCE, text, code, blocks));
}

/** What the pattern's one group matches goes to `inside`, and the rest to `outside`. */
const around = (pattern, text, inside, outside = String) =>
  text.split(pattern).map((part, i) => (i % 2 ? inside : outside)(part));

const bold = (text) => around(/\*\*([^*\s][^*]*)\*\*/, text, (part) => h("b", part));
const inline = (text) => withCode(text).map((part, i) => (i % 2 ? part : bold(part)));

function grid(text) {
  const cells = (row) =>
    row
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/)
      .map((cell) => inline(cell.trim().replaceAll("\\|", "|")));
  const [headings, _rule, ...rows] = text.split("\n").map(cells);
  return table(headings, rows);
}

function line(text) {
  const [start, heading, marker] = text.match(/^(#{1,6}) |^\s*([-*]|\d+\.) /) ?? [""];
  const rest = inline(text.slice(start.length));
  if (heading) return h("h3", rest);
  if (marker)
    return h("p.item", h("span.marker", /\d/.test(marker) ? marker : "•"), h("span", rest));
  return text.trim() ? h("p", rest) : null;
}
