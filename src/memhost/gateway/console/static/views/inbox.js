// What waits for a person: disputes, stale records and proposals, and remarks that may be worth keeping.

import { may, unless } from "../access.js";
import { actionButton, done } from "../actions.js";
import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { day } from "../format.js";
import { paged } from "../panel.js";
import { badge, empty, kindTag, meta, notice, recordLink, section, speaker } from "../parts.js";
import { parseName } from "../route.js";
import { offerAdd } from "./editor.js";
import { quote } from "./evidence.js";

const MOST_COUNTED = 99;
const REMARKS_A_PAGE = 10;
const REASONS = {
  dispute: "It contradicts a record that is in force.",
  stale: "It is in force, but looks out of date.",
  untrusted: "An untrusted source proposed it.",
  review: "It waits for a review.",
};
/** What approving and rejecting are called, and what they did. */
const CHOICES = {
  dispute: [
    ["Use the proposal", "is now in force"],
    ["Keep what is in force", "was rejected"],
  ],
  stale: [
    ["It still holds", "stays in force"],
    ["Remove it", "was removed"],
  ],
  other: [
    ["Approve", "is now in force"],
    ["Reject", "was rejected"],
  ],
};

export function inboxCount(workspace) {
  const element = h("span.count");
  let latest = 0;
  async function reload() {
    const mine = ++latest;
    const page = await call(workspace, "inbox.list", { limit: MOST_COUNTED }).catch(() => null);
    if (!page || mine !== latest) return;
    fill(element, page.items.length > 0 && ` ${page.items.length}${page.next_cursor ? "+" : ""}`);
  }
  return { element, reload };
}

export function inbox({ workspace }) {
  const waiting = paged(
    (cursor) => call(workspace, "inbox.list", { cursor, limit: 25 }),
    (items) =>
      items.length
        ? items.map((item) => card(workspace, item))
        : empty("Nothing waits for you", "Disputes, proposals and stale records appear here."),
  );
  const remarks = paged(
    (cursor) => call(workspace, "recall.remarks", { cursor, limit: REMARKS_A_PAGE }),
    (items) =>
      items.length
        ? items.map(({ source }) => quote(workspace, source, recordButton(workspace, source)))
        : empty("No remarks", "They are kept until a model has read their turns."),
  );
  const about = h("p.hint", "What users said that may be meant to last, the likeliest first.");
  const content = h(
    ".page",
    h("header", h("h1", "Inbox")),
    unless("inbox.approve", "maintain", "Deciding"),
    waiting,
    section("Remarks", about, unless("memory.add", "write", "Making a record of one"), remarks),
  );
  return { content };
}

export const recordButton = (workspace, source) =>
  may("memory.add") &&
  h(
    "button.small",
    { "data-key": source.quote, onclick: () => offerAdd(workspace, source) },
    "Make a record…",
  );

function card(workspace, item) {
  const { kind, slug, reason, revision, title, other } = item;
  const isStale = reason === "stale";
  // Agents are told a record's title too, so nobody should approve it unseen.
  const isShown = title === slug || item.text.startsWith(title.replace(/…$/, ""));
  const ownTitle = !isShown && h("p.text", h("b", title));
  const side = (label, name, text, source, heading) =>
    h(
      ".side",
      meta(h("b", label), recordLink({ ...name, workspace_id: workspace })),
      heading,
      source?.quote?.trim() !== text && h("p.text", text),
      source ? quote(workspace, source) : h("p.hint", "It was written directly, and has no quote."),
    );
  const standing = isStale ? "In force" : "Proposed";
  const own = side(standing, { kind, slug }, item.text, item.source, ownTitle);
  const theirs =
    other &&
    side(isStale ? "Said since" : "In force", parseName(other), item.other_text, item.other_source);

  function choice(operation, selector, [label, outcome]) {
    async function act() {
      await call(workspace, operation, { kind, slug, expected_revision: revision });
      return done(`“${title}” ${outcome}.`);
    }
    return actionButton(selector, { "data-key": `${operation} ${kind}/${slug}` }, label, act);
  }

  const [approve, reject] =
    CHOICES[reason === "dispute" && !other ? "other" : reason] ?? CHOICES.other;
  return h(
    "article.card.waiting",
    { "aria-label": title, "data-revision": revision },
    meta(kindTag(kind), badge(reason), speaker(item), day(item.at)),
    h("h2", REASONS[reason]),
    h(".sides", isStale ? [own, theirs] : [theirs, own]),
    item.detail ? notice("plain", item.detail) : null,
    may("inbox.approve") &&
      h(
        ".actions",
        choice("inbox.approve", "button.primary", approve),
        choice("inbox.reject", "button", reject),
      ),
  );
}
