// The quotes that a record rests on.

import { h } from "../dom.js";
import { time } from "../format.js";
import { badge, empty, meta, recordLink, speaker, untrusted } from "../parts.js";

export async function evidence(workspace, _name, { sources }) {
  if (!sources.length)
    return empty(
      "No quotes",
      "This record was not learned from a turn. Its history says who wrote it.",
    );
  return sources.toReversed().map((source) => quote(workspace, source));
}

export function quote(workspace, source, action) {
  const { observation_id, session_id, segments = [] } = source;
  const turn = {
    kind: "observation",
    slug: observation_id,
    workspace_id: source.workspace_id ?? workspace,
  };
  const caption = meta(
    source.role && h("b", source.role),
    speaker(source),
    untrusted(source),
    source.worker_id && `reported by ${source.worker_id}`,
    source.observed_at && time(source.observed_at),
    source.run_id,
    source.withdrawn_by && [badge("withdrawn"), ` by ${source.withdrawn_by}`],
    observation_id && !observation_id.startsWith("pushed-") && recordLink(turn, "Open the turn"),
    action,
  );
  const places = [session_id && `session ${session_id}`, ...segments.map(segment)].filter(Boolean);
  const words = source.quote
    ? h("blockquote", source.quote)
    : h("p", `Imported without its words. It points to ${places.join(", ") || "no place"}.`);
  return h("figure.quote", words, h("figcaption", caption));
}

const segment = ({ segment_id, range }) =>
  `segment ${segment_id}${range ? `, entries ${range.join(" to ")}` : ""}`;
