// The forms that add and edit a record. Typed text is kept as a draft until it is saved or cancelled.

import { done } from "../actions.js";
import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { draftOf } from "../drafts.js";
import { hasConflict, merge } from "../merge.js";
import { field, notice, options, speaker } from "../parts.js";
import { here, hrefOf, visit } from "../route.js";
import { diff } from "./history.js";

const KINDS = [
  ["request", "request: a rule that agents should always follow"],
  ["decision", "decision: what the team has chosen"],
  ["pattern", "pattern: a lesson from experience"],
  ["knowledge", "knowledge: a fact or a note"],
  ["skill", "skill: how to do something"],
];

const restored = () => notice("plain", "This is your unsaved text. Cancel discards it.");

/** With a remark's source, the new record quotes that. */
export function offerAdd(workspace, remark) {
  const draft = draftOf(workspace, "new", remark?.observation_id, remark?.quote);
  const start = draft.saved ?? { kind: "request", text: remark?.quote ?? "", title: "" };
  const kind = h("select", options(KINDS, start.kind));
  const text = h("textarea", { rows: 6 }, start.text);
  const title = h("input", { value: start.title, maxlength: 300 });
  const pinned = h("input", { type: "checkbox", checked: start.pinned });
  const values = () => ({
    kind: kind.value,
    text: text.value,
    title: title.value,
    pinned: pinned.checked,
  });
  let { idempotency_key } = start;

  function oninput() {
    draft.keep(values());
    idempotency_key = null;
  }

  async function add(closed) {
    if (!text.value.trim()) throw new Error("write the record's text first");
    idempotency_key ??= `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
    draft.keep({ ...values(), idempotency_key }); // the reply may be lost
    const request = { ...values(), remark: remark?.quote, idempotency_key };
    const record = await call(workspace, "memory.add", request);
    draft.discard();
    if (!closed.aborted && here().page === "memory")
      visit(hrefOf({ ...record, workspace_id: workspace }));
    return done(
      `${record.status === "proposed" ? "Proposed" : "Added"} “${record.title}”.`,
      record,
    );
  }

  dialog(remark ? "Make a record of this remark" : `Add a record to ${workspace}`, (buttons) => [
    draft.saved && restored(),
    remark && h("blockquote.quote", remark.quote),
    h(
      ".form",
      { oninput },
      field("Text", text),
      field("Kind", kind),
      field("Title, if not the start of the text", title),
      h("label.check", pinned, "Pin it, so that every context has it"),
    ),
    buttons("Add it", add, { tone: "primary", oncancel: draft.discard }),
  ]);
}

async function latest(workspace, name) {
  const { record, revisions } = await call(workspace, "memory.why", name);
  const { content } = await call(workspace, "memory.read", { ...name, revision: record.revision });
  return { content, revision: record.deleted ? 0 : record.revision, step: revisions.at(-1) };
}

export function offerEdit(workspace, name) {
  const draft = draftOf(workspace, name.kind, name.slug);
  const [text, news] = [
    h("textarea.source", { rows: 14, spellcheck: "false", oninput: keep }),
    h("div"),
  ];
  let base;

  function keep() {
    draft.keep({ base, text: text.value });
  }

  /** Puts the other change into the form, for the user to check before saving over it. */
  async function takeInChange() {
    const theirs = await latest(workspace, name);
    const who = speaker(theirs.step) || "Somebody";
    text.value = merge(base.content, text.value, theirs.content);
    fill(
      news,
      theirs.content !== base.content && [
        h("h2", "Their change"),
        diff(base.content, theirs.content),
      ],
    );
    base = theirs;
    keep();
    if (!theirs.revision)
      return `${who} removed this record meanwhile. Saving again brings it back.`;
    const advice = hasConflict(text.value)
      ? "You both changed the same lines, so both versions are marked in the text. Keep what should stay"
      : "The text now has both changes. Check it";
    return `Not saved: ${who} changed this record meanwhile. ${advice}, and save again.`;
  }

  async function save() {
    if (hasConflict(text.value))
      throw new Error("remove the lines with <<<<<<<, ======= and >>>>>>> first");
    const request = { ...name, content: text.value, expected_revision: base.revision };
    const record = await call(workspace, "memory.write", request).catch(async (error) => {
      throw error.code === "revision_conflict" ? new Error(await takeInChange()) : error;
    });
    draft.discard();
    return done(
      `${record.status === "proposed" ? "Proposed" : "Saved"} “${record.title}”.`,
      record,
    );
  }

  dialog(`Edit ${name.kind}/${name.slug}`, async (buttons) => {
    base = draft.saved?.base ?? (await latest(workspace, name));
    text.value = draft.saved?.text ?? base.content;
    return [
      draft.saved && restored(),
      h(".form", field("Markdown, with its title in the front matter", text)),
      news,
      buttons("Save", save, { tone: "primary", oncancel: draft.discard }),
    ];
  });
}
