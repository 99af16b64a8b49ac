// What the pipeline could not use. It blocks nothing, and waits for a person.

import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { paged } from "../panel.js";
import { empty, lacking, notice, recordLink, table } from "../parts.js";
import { session } from "../session.js";

export function invalidEntries(workspace) {
  const row = ({ entry_id, staged_at, entry, unparsed }) => [
    entry_id,
    time(staged_at),
    h("pre", unparsed ?? entry.candidate.text),
    h(
      "button.small",
      { "data-key": entry_id, onclick: () => offerDrop(workspace, entry_id) },
      "Drop…",
    ),
  ];
  return paged(
    (cursor) => call(workspace, "staging.list", { invalid: true, cursor }),
    (items) =>
      items.length
        ? table(["Entry", "Staged", "Content", ""], items.map(row))
        : empty("None", "An entry that cannot become a record would wait here."),
  );
}

function offerDrop(workspace, entry_id) {
  const drop = () =>
    call(workspace, "staging.drop", { entry_ids: [entry_id] }).then(() =>
      notice("good", "The entry is gone."),
    );
  dialog(`Drop entry ${entry_id}`, (buttons) =>
    session.may("admin")
      ? [
          notice("warn", "This cannot be undone. The turn that it came from stays."),
          buttons("Drop it", drop),
        ]
      : [lacking("admin", "Dropping an entry"), buttons()],
  );
}

export function setAside(workspace) {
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
        ? table(["Turn", "Received", "Why"], items.map(row))
        : empty("None", "A turn that the extractor fails on would wait here."),
  );
}
