// The pieces that every view is made of.

import { h } from "./dom.js";
import { sentence, words } from "./format.js";
import { hrefOf } from "./route.js";

const TONES = {
  good: "open completed recovered restored reopened present passed",
  warn: "proposed untrusted replaced archived capped retried conflict withdrawn missing enum_mismatch",
  bad: "failed rejected invalid",
};

export function badge(state) {
  const tone = Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(state));
  return h("span.badge", { "data-tone": tone }, words(state));
}

/** A person is an author on a Runtime. */
export const speaker = ({ author, runtime_id }) =>
  [author, runtime_id && `Runtime ${runtime_id}`].filter(Boolean).join(" on ");
export const untrusted = ({ trusted }) => trusted === false && badge("untrusted");
export const personal = ({ personal, author }) =>
  personal && (author ? `personal to ${author}` : "personal");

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
export const failure = (error) =>
  h("p.notice", { "data-tone": "bad", role: "alert" }, withCode(sentence(error.message)));

export function lacking(permission, purpose) {
  const advice = `Sign in with a token made by \`memhost token create\` with \`${permission}\` in \`--allow\`.`;
  return empty(`${purpose} needs the ${permission} permission`, advice);
}

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((cell) => h("td", cell)),
      ),
    ),
  );
  return h(".table", h("table", head, body));
}

export function properties(values) {
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return h(
    "dl",
    Object.entries(values).map(([name, value]) => [h("dt", name), h("dd", shown(value))]),
  );
}

export function select(label, options, chosen, onChoice) {
  const choices = Object.entries(options).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h(
    "select",
    { "aria-label": label, onchange: ({ target }) => onChoice(target.value) },
    choices,
  );
}
