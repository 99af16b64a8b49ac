// Who did what to which thing, newest first.

import { call } from "../api.js";
import { h } from "../dom.js";
import { details, time } from "../format.js";
import { paged } from "../panel.js";
import { badge, empty, lacking, recordLink, select, table } from "../parts.js";
import { amend, here, parseName } from "../route.js";
import { session } from "../session.js";
import { undoButton } from "./undo.js";

export const RUNS = ["consolidation", "undo", "reinstate", "erase"];
const FILTERS = {
  "": "Everything",
  [RUNS]: "Runs",
  "record.created,record.updated,record.supported,record.superseded,record.archived":
    "Learned changes",
  "memory.write,memory.edit,memory.delete,memory.restore,memory.promote,memory.prune": "Direct changes",
  "observation.push": "Turns",
  "extraction,staging,model": "Extraction and model",
};

export function audit({ workspace, actions }) {
  if (!session.may("read")) return { content: lacking("read", "The audit log") };
  const fetchPage = (cursor) =>
    call(workspace, "audit.list", {
      actions: here().actions?.split(","),
      newest_first: true,
      cursor,
    });
  const nothing = () =>
    empty("No entries", "Every write, refusal and run is logged here, without its content.");
  const list = paged(fetchPage, (entries) =>
    entries.length ? auditTable(workspace, entries) : nothing(),
  );
  const filter = select("Show", FILTERS, actions, (actions) => amend({ actions }));
  const moved = ({ actions = "" }) => {
    filter.value = actions;
    list.restart();
  };
  return {
    content: h(".page", h("header", h("h1", "Audit"), filter), list),
    reload: list.reload,
    moved,
  };
}

export function auditTable(workspace, entries) {
  const row = (entry) => [
    time(entry.at, { dateStyle: "medium", timeStyle: "medium" }),
    h("code", { title: entry.correlation_id }, entry.action),
    badge(entry.status),
    h("span.who", entry.worker_id ?? entry.runtime_id),
    [subject(workspace, entry), " ", h("span.muted", details(entry))],
    RUNS.includes(entry.action) && entry.status === "completed"
      ? (undoButton(workspace, entry) ?? entry.run_id)
      : entry.run_id,
  ];
  return table(["When", "Action", "Status", "By", "Details", "Run"], entries.map(row));
}

function subject(workspace_id, { action, subject }) {
  if (subject?.startsWith("obs_"))
    return recordLink({ kind: "observation", slug: subject, workspace_id }, subject);
  return subject?.includes("/") && !RUNS.includes(action)
    ? recordLink({ ...parseName(subject), workspace_id })
    : subject;
}
