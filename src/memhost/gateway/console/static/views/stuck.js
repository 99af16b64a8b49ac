// What the pipeline could not use. It blocks nothing, and waits for a person.

import { may, unless } from "../access.js";
import { done } from "../actions.js";
import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { sentence, time } from "../format.js";
import { paged } from "../panel.js";
import { empty, notice, recordLink, table } from "../parts.js";

export function invalidEntries(workspace, retry) {
  const row = ({ entry_id, staged_at, entry, unparsed, reason }) => [
    entry_id,
    time(staged_at),
    h("pre", unparsed ?? entry.candidate.text),
    [h("p", sentence(reason)), may("staging.drop") && dropButton(workspace, entry_id)],
  ];
  const list = (items) => [
    table(["Entry", "Staged", "Content", "Why"], items.map(row)),
    unless("staging.drop", "admin", "Dropping an entry"),
    items.some(({ entry }) => entry) && h(".actions", retry()),
  ];
  return paged(
    (cursor) => call(workspace, "staging.list", { invalid: true, cursor }),
    (items) =>
      items.length
        ? list(items)
        : empty("None", "An entry that cannot become a record would wait here."),
  );
}

function dropButton(workspace, entry_id) {
  const drop = () =>
    call(workspace, "staging.drop", { entry_ids: [entry_id] }).then(() =>
      done("The entry is gone."),
    );
  const onclick = () =>
    dialog(`Drop entry ${entry_id} in ${workspace}`, (buttons) => [
      notice("warn", "This cannot be undone. The turn that it came from stays."),
      buttons("Drop it", drop, { stay: true }),
    ]);
  return h("button.small", { "data-key": entry_id, onclick }, "Drop…");
}

export function setAside(workspace, retry) {
  const row = ({ observation_id, worker_id, turn_id, received_at, complaint }) => [
    recordLink(
      { kind: "observation", slug: observation_id, workspace_id: workspace },
      `${worker_id}, turn ${turn_id}`,
    ),
    time(received_at),
    complaint,
  ];
  return paged(
    (cursor) => call(workspace, "observation.set_aside", { cursor }),
    (items) =>
      items.length
        ? [table(["Turn", "Received", "Why"], items.map(row)), h(".actions", retry())]
        : empty("None", "A turn that the extractor fails on would wait here."),
  );
}
