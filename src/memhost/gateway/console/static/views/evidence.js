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

function quote(workspace, source) {
  const turn = {
    kind: "observation",
    slug: source.observation_id,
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
    turn.slug && recordLink(turn, "Open the turn"),
  );
  return h("figure.quote", h("blockquote", source.quote), h("figcaption", caption));
}
