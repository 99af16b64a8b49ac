// Every Runtime's Workers, as they were last reported, and the orders that they take.

import { may, unless } from "../access.js";
import { done } from "../actions.js";
import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { number, time } from "../format.js";
import { paged } from "../panel.js";
import { badge, empty, table } from "../parts.js";
import { href } from "../route.js";

const LIVE = ["running", "restarting"];

export function workers({ workspace }) {
  const mayOrder = may("worker.stop");
  const headings = ["Worker", "Runtime", "State", "Since", "Restarts", "Last error"];

  function row(worker) {
    const { worker_id, runtime_id, state, since, restarts, last_error } = worker;
    const log = href({ workspace, page: "audit", worker: worker_id });
    const cells = [h("a", { href: log }, worker_id), runtime_id, badge(state), time(since)];
    const orders = [
      LIVE.includes(state) && order(workspace, worker, "Stop"),
      state !== "lost" && order(workspace, worker, "Restart"),
    ];
    return [...cells, number(restarts), last_error, ...(mayOrder ? [h(".actions", orders)] : [])];
  }

  const nothing = () =>
    empty("No Workers", "Those that `memhost run` hosts, or that a program spawns, appear here.");
  const list = paged(
    (cursor) => call(workspace, "worker.ps", { cursor }),
    (items) =>
      items.length
        ? table([...headings, ...(mayOrder ? ["Orders"] : [])], items.map(row))
        : nothing(),
    "time", // a Worker is lost when nothing is written
  );
  const hint = unless("worker.stop", "maintain", "Stopping or restarting a Worker");
  return { content: h(".page", h("header", h("h1", "Workers")), hint, list) };
}

function order(workspace, { worker_id, runtime_id, state }, verb) {
  async function send() {
    await call(workspace, `worker.${verb.toLowerCase()}`, { worker_id, runtime_id });
    return done(`${worker_id} was told to ${verb.toLowerCase()}.`);
  }
  const effect = LIVE.includes(state)
    ? "Its work is interrupted, and the tickets that it holds are queued again."
    : "It starts again, if the process that ran it is still there.";
  const onclick = () =>
    dialog(`${verb} ${worker_id} on ${runtime_id}?`, (buttons) => [
      h("p", effect),
      buttons(`${verb} it`, send),
    ]);
  const name = `${verb} ${worker_id} on ${runtime_id}`;
  return h("button.small", { "data-key": name, "aria-label": name, onclick }, `${verb}…`);
}
