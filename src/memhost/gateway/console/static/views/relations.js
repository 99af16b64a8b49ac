// A record's links to others, and theirs to it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { empty, kindTag, notice, recordLink, section, table } from "../parts.js";
import { ticketRelations } from "./ticket.js";

export async function relations(workspace, name, { record, work }) {
  if (record.deleted) return empty("No relations", "An archived record takes no part in them.");
  const links = (direction) => call(workspace, "memory.links", { ...name, direction, limit: 1000 });
  const [outgoing, incoming] = await Promise.all([links("out"), links("in")]);
  const ofTicket = work && (await ticketRelations(workspace, work));
  if (!ofTicket && !outgoing.items.length && !incoming.items.length) {
    return empty(
      "No relations",
      work
        ? "`memhost ticket relate` makes one."
        : "A line such as `- depends_on [[Another note]]` in a record makes one.",
    );
  }
  const linked = (other) => [
    kindTag(other.kind),
    " ",
    recordLink({ ...other, workspace_id: workspace }, other.title),
  ];
  const target = (link) =>
    link.resolved ? linked(link.resolved) : [link.target, h("span.muted", " (no such record yet)")];
  const list = (title, { items, truncated }, other) =>
    items.length > 0 &&
    section(
      title,
      table(
        ["Relation", "Record"],
        items.map((link) => [h("code", link.type), other(link)]),
      ),
      truncated && notice("plain", "There are more than are shown here."),
    );
  return [
    ofTicket,
    list("Links to", outgoing, target),
    list("Linked from", incoming, (link) => linked(link.source)),
  ];
}
