// A three-way merge by lines. Where both sides changed the same lines, both versions stay.

import { diffLines } from "./diff.js";

const [YOURS, BETWEEN, THEIRS] = ["<<<<<<< yours", "=======", ">>>>>>> theirs"];

export const hasConflict = (text) =>
  text.split("\n").some((line) => [YOURS, THEIRS].includes(line));

export function merge(base, yours, theirs) {
  const [mine, others] = [byBaseLine(base, yours), byBaseLine(base, theirs)];
  const merged = [];
  let region = { base: [], mine: [], others: [] };
  for (const [at, own] of mine.entries()) {
    const other = others[at];
    region.mine.push(...own.added);
    region.others.push(...other.added);
    if (own.kept && other.kept) {
      merged.push(...settled(region), ...own.line);
      region = { base: [], mine: [], others: [] };
    } else {
      region.base.push(...own.line);
      if (own.kept) region.mine.push(...own.line);
      if (other.kept) region.others.push(...other.line);
    }
  }
  return `${merged.join("\n")}\n`;
}

/** For each line of the base, and for its end: the lines added before it, and whether it stays. */
function byBaseLine(base, text) {
  const places = [];
  let added = [];
  for (const [change, line] of diffLines(base, text)) {
    if (change === "added") added.push(line);
    else {
      places.push({ added, line: [line], kept: change === "same" });
      added = [];
    }
  }
  return [...places, { added, line: [], kept: true }];
}

function settled({ base, mine, others }) {
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
  if (same(mine, base) || same(mine, others)) return others;
  return same(others, base) ? mine : [YOURS, ...mine, BETWEEN, ...others, THEIRS];
}
