// Undoing a run: a dry run is shown first, and nothing changes until it is confirmed.

import { may } from "../access.js";
import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { badge, notice, table } from "../parts.js";

const FINAL = ["erase", "reinstate"];
const REASONS = {
  archived: "Nothing else stands behind it",
  reverted: "Back to what it was",
  restored: "No longer archived",
  reopened: "Nothing replaces it now",
  replaced: "Another record has the last word",
  kept: "Others support it",
  conflict: "Changed since, so it is left alone",
};

export function undoButton(workspace, { run_id, action }) {
  if (!run_id || FINAL.includes(action) || !may("memory.undo")) return null;
  return h("button.small", { onclick: () => offerUndo(workspace, run_id) }, `Undo ${run_id}…`);
}

function offerUndo(workspace, run_id) {
  const undo = (dry_run) => call(workspace, "memory.undo", { run_id, dry_run });

  async function forReal() {
    const report = await undo(false);
    if (!report.run_id) return notice("plain", "Nothing was left to undo.");
    const wayBack = report.reinstated ? "" : ` Undoing ${report.run_id} takes this back.`;
    return [
      notice("good", `Undone in ${workspace}: ${effect(report)}.${wayBack}`),
      outcomes(report),
    ];
  }

  dialog(`Undo ${run_id} in ${workspace}`, async (buttons) => {
    const report = await undo(true);
    if (!(report.items.length || report.sources_withdrawn || report.sources_restored))
      return [notice("plain", "Nothing of this run is left to undo."), buttons()];
    const preview = notice(
      "plain",
      `A dry run: nothing has changed yet. There would be ${effect(report)}.`,
    );
    return [preview, outcomes(report), buttons("Undo this run", forReal, { stay: true })];
  });
}

function effect({ reinstated, sources_restored, sources_withdrawn }) {
  return reinstated
    ? `${counted(sources_restored, "quote")} restored`
    : `${counted(sources_withdrawn, "quote")} withdrawn`;
}

function outcomes({ items }) {
  const rows = items.map(({ kind, slug, outcome }) => [
    `${kind}/${slug}`,
    badge(outcome),
    REASONS[outcome],
  ]);
  return rows.length > 0 && table(["Record", "Outcome", "Why"], rows);
}
