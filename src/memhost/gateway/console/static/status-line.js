// The line at the foot of a workspace's pages. All of it is read from the store, so it cannot lag.

import { call } from "./api.js";
import { h, refill } from "./dom.js";
import { counted, headline, number, sentence, sum, time } from "./format.js";
import { href } from "./route.js";
import { RUNS, hasRun } from "./views/audit.js";

export function statusLine(workspace) {
  const [link, news, figures] = [
    h("span.link"),
    h("span.news", { role: "status" }),
    h("span.figures"),
  ];
  let asked = 0;

  function set(element, ...children) {
    const fresh = h("span", children);
    if (fresh.textContent !== element.textContent) refill(element, [...fresh.childNodes]);
  }

  async function tellLastRun({ last_run }) {
    const mine = ++asked;
    const request = { actions: RUNS, newest_first: true, limit: 10 };
    const { items } = await call(workspace, "audit.list", request).catch(() => ({ items: [] }));
    const entry = items.find(hasRun) ?? last_run;
    if (mine !== asked) return;
    set(
      news,
      entry ? [headline(entry), " · ", time(entry.at, { timeStyle: "short" })] : "No run yet",
    );
  }

  function show({ status, changed, error }) {
    set(link, error ? "Not live" : "Live");
    link.dataset.tone = error ? "bad" : "good";
    if (error) {
      asked++;
      return set(news, sentence(error.message).replaceAll("`", ""));
    }
    if (changed) tellLastRun(status);
    const { records, observations, pending, staged, invalid, set_aside, paused } = status;
    const warning = (text) => h("a", { href: href({ workspace, page: "pipeline" }) }, text);
    set(
      figures,
      h("span.total", counted(sum(records), "record")),
      h("span.total", counted(observations, "turn")),
      h("span", pending + staged ? `${number(pending + staged)} waiting` : "no backlog"),
      paused && warning("paused"),
      invalid + set_aside > 0 && warning(`${number(invalid + set_aside)} stuck`),
      status.model_trouble && warning("model failing"),
    );
  }

  return { content: [link, news, figures], show };
}
