// The line at the foot of a workspace's pages, which also tells them when to reload.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { follow } from "./events.js";
import { counted, headline, number, sentence, sum, time } from "./format.js";
import { href } from "./route.js";

const BURST_MS = 150;

export function statusLine(workspace, signal) {
  const [link, news, figures] = [
    h("span.link", "Connecting"),
    h("span.news", { role: "status" }),
    h("span.figures"),
  ];
  const setLink = (text, tone) => (fill(link, text).dataset.tone = tone);
  const tell = (entry) =>
    fill(news, headline(entry), " · ", time(entry.at, { timeStyle: "short" }));
  let known, burst, stream;

  function changed() {
    burst ??= setTimeout(() => {
      burst = null;
      if (!signal.aborted) dispatchEvent(new Event("changed"));
    }, BURST_MS);
  }

  // Turns and direct writes are no events, so they are noticed by their counts.
  async function count() {
    const status = await call(workspace, "workspace.status").catch(() => null);
    if (!status) return;
    const { records, observations, pending, staged, invalid, set_aside, paused, last_run } = status;
    const counts = JSON.stringify([records, observations, pending, staged, invalid, set_aside]);
    if (known && known !== counts) changed();
    known = counts;
    if (!news.hasChildNodes()) last_run ? tell(last_run) : fill(news, "No consolidation yet");
    const waiting = pending + staged ? `${number(pending + staged)} waiting` : "no backlog";
    const parts = [
      counted(sum(records), "record"),
      counted(observations, "turn"),
      waiting,
      paused && "paused",
    ];
    const stuck =
      invalid + set_aside > 0 &&
      h(
        "a",
        { href: href({ workspace, page: "pipeline" }) },
        `${number(invalid + set_aside)} stuck`,
      );
    fill(figures, parts.filter(Boolean).join(" · "), stuck && [" · ", stuck]);
  }

  const listener = {
    opened() {
      setLink("Live", "good");
      changed(); // for what happened while nobody listened
    },
    heartbeat: count,
    event(entry) {
      if (!entry.action.startsWith("worker.")) tell(entry);
      changed();
    },
    lost: () => setLink("Reconnecting", "warn"),
    refused(error) {
      setLink("Not live", "bad");
      fill(news, sentence(error.message));
    },
  };

  // A browser has six connections to a host, so a hidden tab gives its own back.
  function followWhileSeen() {
    stream?.abort();
    stream = new AbortController();
    if (document.hidden) return fill(news);
    follow(workspace, listener, AbortSignal.any([signal, stream.signal]));
  }

  document.addEventListener("visibilitychange", followWhileSeen, { signal });
  addEventListener("changed", count, { signal });
  followWhileSeen();
  return [link, news, figures];
}
