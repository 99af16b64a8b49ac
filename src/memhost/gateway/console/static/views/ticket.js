// A ticket's description and thread, which its record holds as comments in the Markdown.

import { h } from "../dom.js";
import { time, words } from "../format.js";
import { markdown } from "../markdown.js";
import { meta, notice, section } from "../parts.js";

export function ticket({ description, holder, resolution, thread }) {
  return [
    holder &&
      notice(
        "plain",
        `Claimed by ${holder.worker_id ?? holder.runtime_id} until `,
        time(holder.expires_at),
      ),
    markdown(description),
    resolution ? section("Resolution", markdown(resolution)) : null,
    thread.length > 0 && section("Thread", thread.map(event)),
  ];
}

function event({ kind, author, at, attributes: { from, to }, text }) {
  return h(
    ".event",
    meta(h("b", words(kind)), from && to && `${from} → ${to}`, author, at && time(at)),
    text ? markdown(text) : null,
  );
}
