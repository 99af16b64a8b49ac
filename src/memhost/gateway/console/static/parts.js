// The pieces that every view is made of.

import { h } from "./dom.js";
import { sentence, words } from "./format.js";
import { hrefOf } from "./route.js";

const TONES = {
  good: "open active running completed recovered restored reopened present passed",
  info: "ready queued inprogress pinned locked",
  warn: `proposed untrusted replaced archived capped retried conflict withdrawn missing enum_mismatch
         restarting dispute stale undone`,
  bad: "failed rejected invalid lost",
};
const ENDED = ["replaced", "archived", "resolved", "done", "closed"];

export const hasEnded = ({ state }) => ENDED.includes(state);

export function badge(state) {
  const tone = Object.keys(TONES).find((tone) => TONES[tone].split(/\s+/).includes(state));
  return h(
    "span.badge",
    { "data-tone": tone },
    state === "inprogress" ? "in progress" : words(state),
  );
}

/** A person is an author on a Runtime. */
export const speaker = ({ author, runtime_id }) =>
  [author, runtime_id && `Runtime ${runtime_id}`].filter(Boolean).join(" on ");
export const untrusted = ({ trusted }) => trusted === false && badge("untrusted");

/** What a reader must know before relying on a record or a turn. */
export const marks = ({ state, pinned, locked, personal, author, trusted }) => [
  state && badge(state),
  pinned && badge("pinned"),
  locked && badge("locked"),
  untrusted({ trusted }),
  personal && (author ? `personal to ${author}` : "personal"),
];

export const kindTag = (kind) =>
  h("span.kind", { "data-kind": kind }, kind === "observation" ? "turn" : kind);
export const recordLink = (record, text = `${record.kind}/${record.slug}`) =>
  h("a", { href: hrefOf(record) }, text);
export const meta = (...facts) =>
  h(
    ".meta",
    facts.filter(Boolean).map((fact) => h("span", fact)),
  );
export const section = (title, ...children) => h("section", h("h2", title), children);
export const brand = () => [
  h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }),
  "memhost",
];

/** Text in which `backticks` mark code. */
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export const empty = (title, advice = "") =>
  h(".empty", h("strong", title), h("p", withCode(advice)));
export const notice = (tone, ...children) => h("p.notice", { "data-tone": tone }, children);
export const failure = ({ message, code }) =>
  h(
    "p.notice",
    { "data-tone": "bad", "data-code": code, role: "alert" },
    withCode(sentence(message)),
  );

export function lacking(permission, purpose) {
  const advice = `Sign in with a token made by \`memhost token create\` with \`${permission}\` in \`--allow\`.`;
  return empty(`${purpose} needs the ${permission} permission`, advice);
}

/** On a narrow screen each row becomes a card, whose cells are labelled by their headings. */
export function table(headings, rows) {
  const heading = (text) => h("th", { scope: "col" }, text);
  const cell = (content, at) => h("td", { "data-label": headings[at] }, content);
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  return h(
    ".table.cards-when-narrow",
    h("table", h("thead", h("tr", headings.map(heading))), h("tbody", body)),
  );
}

export function properties(values) {
  function shown(value) {
    if (value === null || typeof value !== "object") return String(value ?? "");
    if (!Array.isArray(value)) return properties(value);
    return value.some((item) => item && typeof item === "object")
      ? value.map((item) => h("div", shown(item)))
      : value.join(", ");
  }
  const pairs = Object.entries(values).map(([name, value]) => [
    h("dt", name),
    h("dd", shown(value)),
  ]);
  return pairs.length > 0 && h("dl", pairs);
}

export function field(label, control) {
  control.id = `field-${label.replace(/\W/g, "")}`;
  return h(".field", h("label", { for: control.id }, label), control);
}

/** Each option is a pair of value and text. */
export const options = (pairs, chosen) =>
  pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
