// A record: its text, then its evidence, history, relations or schema findings.

import { call } from "../api.js";
import { h } from "../dom.js";
import { counted, sentence, time } from "../format.js";
import { bodyOf, markdown } from "../markdown.js";
import {
  badge,
  failure,
  kindTag,
  meta,
  notice,
  personal,
  properties,
  recordLink,
} from "../parts.js";
import { amend } from "../route.js";
import { evidence } from "./evidence.js";
import { findings } from "./findings.js";
import { history } from "./history.js";
import { relations } from "./relations.js";
import { ticket } from "./ticket.js";

const TABS = { evidence, history, relations, schema: findings };

export async function record(workspace, name, tab) {
  // `why` also knows an archived record, which can be read only by its revision.
  const why = await call(workspace, "memory.why", name);
  const { deleted, revision, status, support, claimed_at } = why.record;
  const { title, content, tags, metadata } = await call(workspace, "memory.read", {
    ...name,
    revision,
  });
  const {
    title: _title,
    tags: _tags,
    status: _status,
    replaced_by: _replacedBy,
    ...frontMatter
  } = metadata;
  const work =
    name.kind === "ticket" && !deleted
      ? await call(workspace, "ticket.show", { id: name.slug })
      : null;
  const state = deleted ? "archived" : (work?.state ?? status);
  const link = (other) => recordLink({ ...other, workspace_id: workspace }, other.text);
  const chosen = Object.hasOwn(TABS, tab) ? tab : "evidence";
  const tabButton = (tab) =>
    h(
      "button.tab",
      { "aria-current": tab === chosen && "true", onclick: () => amend({ tab }) },
      sentence(tab),
    );

  return h(
    "article",
    meta(kindTag(name.kind), badge(state), personal(why.record), h("code", name.slug)),
    h("h1", title),
    meta(
      time(claimed_at),
      `revision ${revision}`,
      support && `from ${counted(support, "turn")}`,
      ...tags.map((tag) => `#${tag}`),
    ),
    state === "proposed" && notice("warn", "Not in force until it is approved in the inbox."),
    why.replaced_by && notice("warn", "Replaced by ", link(why.replaced_by)),
    work ? ticket(work) : markdown(bodyOf(content).replace(`# ${title}\n`, "")),
    Object.keys(frontMatter).length > 0 && properties(frontMatter),
    why.replaced.map((earlier) => notice("plain", "Replaces ", link(earlier))),
    h("nav.tabs", { "aria-label": "About this record" }, Object.keys(TABS).map(tabButton)),
    await TABS[chosen](workspace, name, why).catch(failure),
  );
}
