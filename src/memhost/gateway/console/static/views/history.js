// A record's revisions, each as a diff against the one before.

import { call } from "../api.js";
import { abridge, diffLines } from "../diff.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { panel } from "../panel.js";
import { badge, meta, speaker } from "../parts.js";
import { undoButton } from "./undo.js";

const TAGS = { same: "span", removed: "del", added: "ins" };

export async function history(workspace, name, { revisions }) {
  const contentAt = async (revision) =>
    revision && (await call(workspace, "memory.read", { ...name, revision })).content;

  async function changes({ revision, run_id, action, pruned }) {
    if (pruned) return h("p.muted", "Its text was pruned.");
    const isOldestText = revisions.some((step) => step.pruned && step.revision === revision - 1);
    const before = contentAt(isOldestText ? 0 : revision - 1);
    const lines = diffLines(...(await Promise.all([before, contentAt(revision)])));
    return [
      lines.some(([change]) => change !== "same")
        ? h(
            "pre.diff",
            abridge(lines).map(([change, line]) => h(TAGS[change], line, "\n")),
          )
        : h("p.muted", "The text did not change."),
      undoButton(workspace, { run_id, action }),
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
      time(at),
    );
    const ontoggle = ({ target }) =>
      target.querySelector(".panel") ?? target.append(panel(() => changes(step)));
    return h("details", { open: i === 0, ontoggle }, h("summary", summary));
  });
}
