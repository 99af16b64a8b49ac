// A ticket's description and thread, what blocks it, and its relations to other tickets.

import { call } from "../api.js";
import { h } from "../dom.js";
import { time, words } from "../format.js";
import { markdown } from "../markdown.js";
import { badge, meta, notice, recordLink, section, table } from "../parts.js";

const MOST_NAMED = 20;
const INVERSES = { depends_on: "needed by", blocks: "blocked by" };

export async function ticket(workspace, work, rendered) {
  const { holder, resolution, thread, blocked_by } = work;
  const event = ({ kind, author, at, attributes: { from, to } }, number) =>
    h(
      ".event",
      meta(h("b", words(kind)), from && to && `${from} → ${to}`, author, at && time(at)),
      markdown(workspace, rendered.thread[number] ?? []),
    );
  const links = await linksTo(workspace, blocked_by);
  return [
    links.map((link) => notice("warn", "Blocked by ", link)),
    holder &&
      notice(
        "plain",
        `Claimed by ${holder.worker_id ?? holder.runtime_id} until `,
        time(holder.expires_at),
      ),
    markdown(workspace, rendered.body),
    resolution ? section("Resolution", markdown(workspace, rendered.resolution)) : null,
    thread.length > 0 && section("Thread", thread.map(event)),
  ];
}

export async function ticketRelations(workspace, { id, relations, objectives }) {
  const others = relations.map(({ source, target }) => (source === id ? target : source));
  const links = await linksTo(workspace, others);
  const label = ({ source, kind }) =>
    source === id ? words(kind) : (INVERSES[kind] ?? `${words(kind)} (from there)`);
  const objective = (slug) => recordLink({ kind: "objective", slug, workspace_id: workspace });
  const rows = [
    ...relations.map((one, at) => [label(one), [links[at], one.note && h("p.muted", one.note)]]),
    ...objectives.map((slug) => ["part of", objective(slug)]),
  ];
  return rows.length > 0 && table(["Relation", "With"], rows);
}

async function linksTo(workspace_id, ids) {
  const links = [];
  for (const [at, id] of ids.entries()) {
    const other =
      at < MOST_NAMED && (await call(workspace_id, "ticket.show", { id }).catch(() => null));
    const link = recordLink({ kind: "ticket", slug: id, workspace_id }, other ? other.title : id);
    links.push(other ? [link, " ", badge(other.state)] : link);
  }
  return links;
}
