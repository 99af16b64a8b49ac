// A record: its text, then its evidence, history, relations or schema findings.

import { call } from "../api.js";
import { h } from "../dom.js";
import { counted, sentence, time } from "../format.js";
import { markdown } from "../markdown.js";
import { failure, kindTag, marks, meta, notice, properties, recordLink } from "../parts.js";
import { amend, href } from "../route.js";
import { curation } from "./curation.js";
import { evidence } from "./evidence.js";
import { findings } from "./findings.js";
import { history } from "./history.js";
import { relations } from "./relations.js";
import { ticket } from "./ticket.js";

const TABS = { evidence, history, relations, schema: findings };
const SHOWN_ELSEWHERE =
  `title tags status replaced_by pinned locked proposal would_replace would_revise
  ticket_relations ticket_targets`.split(/\s+/);

export async function record(workspace, name, place, panel) {
  // `why` also knows an archived record, which can be read only by its revision.
  const why = await call(workspace, "memory.why", name);
  const { deleted, revision, status, support, claimed_at } = why.record;
  const isTicket = name.kind === "ticket" && !deleted;
  const [{ title, tags, metadata }, rendered, work] = await Promise.all([
    call(workspace, "memory.read", { ...name, revision }),
    call(workspace, "memory.render", { ...name, revision }),
    isTicket ? call(workspace, "ticket.show", { id: name.slug }) : null,
  ]);
  const isOwn = workspace === place.workspace;
  // A claim expires, and another workspace changes, without a write to the one that is watched.
  panel.follows = work?.holder || !isOwn ? "time" : "writes";

  const isShown = ([key, value]) =>
    !SHOWN_ELSEWHERE.includes(key) &&
    !(key === "state" && value === rendered.state) &&
    !(rendered.personal && ["personal", "author"].includes(key));
  const link = (other) => recordLink({ ...other, workspace_id: workspace }, other.text);
  const chosen = Object.hasOwn(TABS, place.tab) ? place.tab : work ? "relations" : "evidence";
  const tabButton = (tab) =>
    h(
      "button.tab",
      { "aria-current": tab === chosen && "true", onclick: () => amend({ tab }) },
      sentence(tab),
    );
  const inbox = h("a", { href: href({ workspace, page: "inbox" }) }, "the inbox");
  const original = h("a", { href: href({ workspace, open: place.open }) }, workspace);

  return h(
    "article",
    meta(kindTag(name.kind), ...marks(rendered), h("code", name.slug)),
    h("h1", title),
    meta(
      time(claimed_at),
      `revision ${revision}`,
      support && `from ${counted(support, "turn")}`,
      ...tags.map((tag) => `#${tag}`),
    ),
    isOwn ? curation(workspace, why.record, rendered) : h("p.hint", "Change it in ", original, "."),
    !deleted &&
      status === "proposed" &&
      notice("warn", "Not in force until it is approved in ", inbox, "."),
    why.replaced_by && notice("warn", "Replaced by ", link(why.replaced_by)),
    work ? await ticket(workspace, work, rendered) : markdown(workspace, rendered.body),
    properties(Object.fromEntries(Object.entries(metadata).filter(isShown))),
    why.replaced.map((earlier) => notice("plain", "Replaces ", link(earlier))),
    h("nav.tabs", { "aria-label": "About this record" }, Object.keys(TABS).map(tabButton)),
    await TABS[chosen](workspace, name, { ...why, work, isOwn }).catch(failure),
  );
}
