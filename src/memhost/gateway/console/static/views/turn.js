// One observation: what was said, and what the tools did.

import { call } from "../api.js";
import { h } from "../dom.js";
import { counted, time } from "../format.js";
import { badge, kindTag, meta, notice, section, untrusted } from "../parts.js";

export async function turn(workspace, { slug }) {
  const { excerpts, tools, omitted, ...seen } = await call(workspace, "observation.read", {
    observation_id: slug,
  });
  return h(
    "article",
    meta(kindTag("observation"), untrusted(seen), h("code", slug)),
    h("h1", `${seen.worker_id}, turn ${seen.turn_id}`),
    meta(time(seen.observed_at), `Runtime ${seen.runtime_id}`, `session ${seen.session_id}`),
    excerpts.length > 0 && section("Said", excerpts.map(excerpt)),
    tools.length > 0 && section("Tools", tools.map(tool)),
    omitted > 0 &&
      notice(
        "warn",
        `The reporter left out ${counted(omitted, "part")} to stay within the limits.`,
      ),
  );
}

const excerpt = ({ role, author, text }) =>
  h("figure.quote", h("blockquote", text), h("figcaption", meta(h("b", role), author)));

const tool = ({ name, call, result, ok }) =>
  h(
    ".tool",
    meta(h("b", name), ok === false && badge("failed")),
    h("pre", [call, result].filter(Boolean).join("\n\n")),
  );
