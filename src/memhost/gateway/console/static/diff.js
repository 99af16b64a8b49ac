// A line diff, by the longest common subsequence.

const MOST_CELLS = 4_000_000;
const CONTEXT = 3;

/** Gives `[change, line]` pairs, where a change is "same", "removed" or "added". */
export function diffLines(before, after) {
  const [old, now] = [before, after].map((text) => (text ? text.trimEnd().split("\n") : []));
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const middle = (lines) => lines.slice(head, lines.length - tail);
  return [
    ...all("same", old.slice(0, head)),
    ...align(middle(old), middle(now)),
    ...all("same", old.slice(old.length - tail)),
  ];
}

/** Keeps the changes and the lines around them. One line of dots stands for each gap. */
export function abridge(lines) {
  const near = lines.map((_, i) =>
    lines.slice(Math.max(i - CONTEXT, 0), i + CONTEXT + 1).some(([change]) => change !== "same"),
  );
  return lines.flatMap((line, i) =>
    near[i] ? [line] : i === 0 || near[i - 1] ? [["same", "⋯"]] : [],
  );
}

const all = (change, lines) => lines.map((line) => [change, line]);

function align(old, now) {
  const changes = [];
  let [i, j] = [0, 0];
  // A rewrite too large to align is shown as removed, then added.
  if (old.length * now.length <= MOST_CELLS) {
    const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
    for (let a = old.length - 1; a >= 0; a--) {
      for (let b = now.length - 1; b >= 0; b--) {
        common[a][b] =
          old[a] === now[b]
            ? common[a + 1][b + 1] + 1
            : Math.max(common[a + 1][b], common[a][b + 1]);
      }
    }
    while (i < old.length && j < now.length) {
      if (old[i] === now[j]) {
        changes.push(["same", old[i++]]);
        j++;
      } else if (common[i + 1][j] >= common[i][j + 1]) changes.push(["removed", old[i++]]);
      else changes.push(["added", now[j++]]);
    }
  }
  return [...changes, ...all("removed", old.slice(i)), ...all("added", now.slice(j))];
}
