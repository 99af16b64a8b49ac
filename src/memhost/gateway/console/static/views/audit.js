// Who did what to which thing, newest first.

import { unless } from "../access.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { PERSON, TICKET, WORKER, filterBar, isFiltered } from "../filters.js";
import { details, time } from "../format.js";
import { paged } from "../panel.js";
import { badge, empty, recordLink, table } from "../parts.js";
import { parseName } from "../route.js";
import { undoButton } from "./undo.js";

export const RUNS = ["consolidation", "undo", "reinstate", "erase"];
export const hasRun = ({ status }) => status === "completed" || status === "failed";

const named = (prefix, names) => String(names.split(" ").map((name) => `${prefix}.${name}`));
const GROUPS = [
  [String(RUNS), "Runs"],
  [named("record", "created updated supported superseded archived proposed"), "Learned changes"],
  [named("memory", "add write edit delete restore promote prune"), "Direct changes"],
  [named("inbox", "approve reject"), "Inbox decisions"],
  [named("worker", "start crash restart give_up stop finish lost"), "Workers"],
  ["observation.push", "Turns"],
  ["extraction,staging,model", "Extraction and model"],
];
const OUTCOMES = "completed failed rejected queued accepted started skipped retried".split(" ");
const FILTERS = [
  { name: "actions", label: "Show", any: "Everything", choices: () => GROUPS },
  {
    name: "outcome",
    label: "Status",
    any: "Any status",
    choices: () => OUTCOMES.map((one) => [one, one]),
  },
  TICKET,
  PERSON,
  WORKER,
];

export function audit(place) {
  const { workspace } = place;
  const fetchPage = (cursor) =>
    call(workspace, "audit.list", {
      actions: place.actions?.split(","),
      status: place.outcome,
      state: place.ticket,
      author: place.person,
      worker_id: place.worker,
      newest_first: true,
      cursor,
    });
  const nothing = () =>
    isFiltered(place, FILTERS)
      ? empty("Nothing passes these filters", "Clear one to see more.")
      : empty("No entries", "Every write, refusal and run is logged here, without its content.");
  const list = paged(fetchPage, (entries) =>
    entries.length ? auditTable(workspace, entries) : nothing(),
  );
  const filters = filterBar(place, FILTERS);

  function moved(next) {
    place = next;
    filters.show(place);
    list.restart();
  }

  const hint = unless("memory.undo", "maintain", "Undoing a run");
  return { content: h(".page", h("header", h("h1", "Audit"), filters), hint, list), moved };
}

export function auditTable(workspace, entries) {
  function about(entry) {
    const [what, how] = [subject(workspace, entry), details(entry)];
    return [what, what && how ? " " : null, how ? h("span.muted", how) : null];
  }
  const row = (entry) => [
    time(entry.at, { dateStyle: "medium", timeStyle: "medium" }),
    h("code", { title: entry.correlation_id }, entry.action),
    badge(entry.status),
    h("span.who", entry.worker_id ?? entry.runtime_id),
    about(entry),
    run(workspace, entry),
  ];
  return table(["When", "Action", "Status", "By", "Details", "Run"], entries.map(row));
}

function run(workspace, entry) {
  const { action, status, run_id, undone_by, counts } = entry;
  if (!RUNS.includes(action) || status !== "completed") return run_id;
  if (undone_by) return [run_id, " ", badge("undone")];
  const changes = ["created", "updated", "supported", "superseded", "archived", "proposed"];
  const changedNothing = action === "consolidation" && !changes.some((name) => counts[name]);
  return (changedNothing ? null : undoButton(workspace, entry)) ?? run_id;
}

function subject(workspace_id, { action, subject }) {
  if (subject?.startsWith("obs_"))
    return recordLink({ kind: "observation", slug: subject, workspace_id }, subject);
  return subject?.includes("/") && !RUNS.includes(action) && !action.startsWith("worker.")
    ? recordLink({ ...parseName(subject), workspace_id })
    : subject;
}
