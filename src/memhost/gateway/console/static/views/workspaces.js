import { may } from "../access.js";
import { callHost } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { paged } from "../panel.js";
import { empty, lacking, notice } from "../parts.js";
import { href } from "../route.js";
import { session } from "../session.js";
import { offerAdd } from "./editor.js";

const LAYERS = {
  semantic: "Decisions and knowledge",
  procedural: "Skills",
  episodic: "Turns and episodes",
};

export function workspaces() {
  const named = session.grant.workspaces.filter((pattern) => !pattern.endsWith("*"));

  function cards(items, { next_cursor }) {
    // The token may name workspaces that nobody has written to, and they can be watched too.
    const unborn = next_cursor
      ? []
      : named.filter((id) => !items.some((item) => item.workspace_id === id));
    const all = [
      ...items.map(card),
      ...unborn.map((id) => link(id, h("p.muted", "Nothing is stored yet."))),
    ];
    if (all.length) return h(".cards", all);
    return empty(
      "No workspaces yet",
      "One appears at its first write. Try `memhost ingest PATH` on a transcript.",
    );
  }

  const list = session.may("read")
    ? paged((cursor) => callHost("workspace.list", { cursor }), cards)
    : h(
        "div",
        lacking("read", "Browsing memory"),
        h(
          ".cards",
          named.map((id) => link(id)),
        ),
      );
  const covered = h(
    "p.muted",
    `This token covers ${session.grant.workspaces.join(", ").replace(/^\*$/, "all of them")}.`,
  );
  return { content: h(".page", h("h1", "Workspaces"), covered, list) };
}

/** It stands in for every page until the workspace's first write. */
export function noSuchWorkspace({ workspace }) {
  const add = h("button", { onclick: () => offerAdd(workspace) }, "Create it with a first record…");
  const content = h(
    ".page",
    h("h1", `There is no workspace named “${workspace}”`),
    h(
      "p.hint",
      "Check its spelling. If it is new, this page opens it as soon as something is written.",
    ),
    h(".actions", h("a", { href: "#/" }, "See all workspaces"), may("memory.add") && add),
  );
  return { content };
}

const link = (workspace, ...children) =>
  h("a.card.row", { href: href({ workspace }) }, h("h2", workspace), children);

function card({ workspace_id, parent, problem, layers, total }) {
  if (problem) return link(workspace_id, notice("bad", problem));
  return link(
    workspace_id,
    h("p.muted", counted(total, "item"), parent && ` of its own, and inherits from ${parent}`),
    h(
      "dl.counts",
      Object.entries(LAYERS).map(([layer, name]) => [
        h("dt", name),
        h("dd", number(layers[layer] ?? 0)),
      ]),
    ),
  );
}
