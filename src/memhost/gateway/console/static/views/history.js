// A record's revisions, each as a diff against the one before.

import { call } from "../api.js";
import { abridge, diffLines } from "../diff.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { panel } from "../panel.js";
import { badge, meta, speaker } from "../parts.js";
import { undoButton } from "./undo.js";

const TAGS = { same: "span", removed: "del", added: "ins" };

export function diff(before, after) {
  const lines = diffLines(before, after);
  if (lines.every(([change]) => change === "same")) return h("p.muted", "The text did not change.");
  const shown = abridge(lines).map(([change, line]) => h(TAGS[change], line, "\n"));
  return h("pre.diff", shown);
}

export async function history(workspace, name, { revisions, sources, isOwn }) {
  const contentAt = async (revision) =>
    revision && (await call(workspace, "memory.read", { ...name, revision })).content;

  function isUndone({ revision, run_id }) {
    const [next, afterIt] = revisions
      .filter((step) => step.revision > revision)
      .map((step) => step.action);
    const isWithdrawn = sources.some((source) => source.run_id === run_id && source.withdrawn_by);
    return isWithdrawn || next === "reinstate" || (next === "undo" && afterIt !== "reinstate");
  }

  async function changes(step) {
    const { revision, pruned } = step;
    if (pruned) return h("p.muted", "Its text was pruned.");
    const isOldestText = revisions.some((one) => one.pruned && one.revision === revision - 1);
    const texts = [contentAt(isOldestText ? 0 : revision - 1), contentAt(revision)];
    return [
      diff(...(await Promise.all(texts))),
      isOwn && !isUndone(step) && undoButton(workspace, step),
    ];
  }

  return revisions.toReversed().map((step, i) => {
    const { revision, action, deleted, worker_id, run_id, at } = step;
    const summary = meta(
      h("b", `Revision ${revision}`),
      action,
      deleted && badge("archived"),
      speaker(step),
      worker_id,
      run_id,
      run_id && isUndone(step) && badge("undone"),
      time(at),
    );
    const ontoggle = ({ target }) =>
      target.querySelector(".panel") ?? target.append(panel(() => changes(step), null));
    return h("details", { open: i === 0, ontoggle }, h("summary", summary));
  });
}
