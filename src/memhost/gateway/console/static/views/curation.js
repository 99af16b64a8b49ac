// The buttons that change a record. Each acts on the revision that is shown, or is refused.

import { may, unless } from "../access.js";
import { actionButton, done } from "../actions.js";
import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { session } from "../session.js";
import { offerEdit } from "./editor.js";

const PINNABLE = ["request", "decision", "pattern", "knowledge"];
const PROPOSABLE = [...PINNABLE, "skill", "episode"];
const PURPOSES = {
  pinned: "Every context has a pinned record, and only a person's approval replaces it",
  locked: "Only a token with maintain can change a locked record",
};

export function curation(workspace, record, rendered) {
  const { kind, slug, title, revision, deleted, status } = record;
  const shown = { kind, slug, expected_revision: revision };
  const mayLock = session.may("maintain");
  if (!may("memory.write")) return unless("memory.write", "write", "Changing a record");
  if (rendered.locked && !deleted && !mayLock)
    return h("p.hint", "It is locked, so changing it needs a token with the maintain permission.");
  if (status === "proposed" && !deleted && !may("inbox.approve"))
    return unless("inbox.approve", "maintain", "Changing a proposal here");

  function toggle(key, [set, unset]) {
    const isSet = rendered[key];
    async function act() {
      await call(workspace, "memory.edit", { ...shown, metadata: { [key]: isSet ? null : true } });
      return done(`“${title}” is ${isSet ? "no longer" : "now"} ${key}.`);
    }
    return actionButton(
      "button",
      { "data-key": key, title: PURPOSES[key] },
      isSet ? unset : set,
      act,
    );
  }

  async function restore() {
    return done(`Restored “${title}”.`, await call(workspace, "memory.restore", shown));
  }

  function offerRemove() {
    const remove = () =>
      call(workspace, "memory.delete", shown).then(() => done(`Removed “${title}”.`));
    dialog(`Remove this ${kind} from ${workspace}?`, (buttons) => [
      h("blockquote.quote", title),
      h("p", "Agents are no longer told it. It is archived with its history, and can be restored."),
      buttons("Remove it", remove),
    ]);
  }

  // All that an untrusted token writes becomes a proposal, which only an edit can be.
  const isTrusted = session.grant.trusted !== false;
  if (!isTrusted && !PROPOSABLE.includes(kind))
    return h("p.hint", `Changing this ${kind} is not open to a token that is untrusted.`);
  const mayProtect = isTrusted && kind !== "ticket" && status !== "proposed";
  const isPinnable = PINNABLE.includes(kind) && status === "open";
  const edit = h("button", { onclick: () => offerEdit(workspace, { kind, slug }) }, "Edit…");
  const buttons = deleted
    ? isTrusted && actionButton("button", { "data-key": "removal" }, "Restore", restore)
    : [
        kind !== "ticket" && edit,
        mayProtect && (isPinnable || rendered.pinned) && toggle("pinned", ["Pin", "Unpin"]),
        mayProtect && mayLock && toggle("locked", ["Lock", "Unlock"]),
        isTrusted && h("button", { "data-key": "removal", onclick: offerRemove }, "Remove…"),
      ];
  return h(".actions", buttons);
}
