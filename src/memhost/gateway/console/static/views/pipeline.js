// The backlog, the model's spend, the latest runs, and what is stuck.

import { may, unless } from "../access.js";
import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, details, duration, number, time } from "../format.js";
import { refresh } from "../live.js";
import { panel } from "../panel.js";
import { empty, failure, notice, section } from "../parts.js";
import { RUNS, auditTable, hasRun } from "./audit.js";
import { invalidEntries, setAside } from "./stuck.js";

export function pipeline({ workspace }) {
  const outcome = h("div", { "aria-live": "polite" });
  let running = false;

  const runButton = (selector, label, request) =>
    may("pipeline.run") && h(selector, { onclick: ({ target }) => run(target, request) }, label);

  async function run(button, request) {
    if (running) return;
    running = true;
    button.ariaDisabled = "true"; // `disabled` would drop the focus
    fill(
      outcome,
      notice("plain", "Running… With a model, that can take minutes. You can leave this page."),
    );
    outcome.scrollIntoView({ block: "nearest" });
    fill(outcome, await runAndJudge(workspace, request).catch(failure));
    running = false;
    button.ariaDisabled = null;
    refresh();
  }

  const retry = () =>
    runButton("button.small", "Retry all that is stuck", { retry_set_aside: true });
  const content = h(
    ".page",
    h("header", h("h1", "Pipeline"), runButton("button.primary", "Run now")),
    unless("pipeline.run", "maintain", "Running the pipeline, or undoing a run,"),
    outcome,
    figures(workspace),
    section("Latest runs", runs(workspace)),
    section(
      "Invalid staging entries",
      unless("staging.list", "maintain", "Seeing them") ?? invalidEntries(workspace, retry),
    ),
    section(
      "Turns set aside",
      unless("observation.set_aside", "maintain", "Seeing them") ?? setAside(workspace, retry),
    ),
  );
  return { content };
}

/** A run returns even if it gave up on some of its work, so its status says how it went. */
async function runAndJudge(workspace, request = {}) {
  const before = await call(workspace, "workspace.status");
  const counts = await call(workspace, "pipeline.run", request);
  const { invalid, model_trouble, last_run } = await call(workspace, "workspace.status");
  const stuck = Math.max(invalid - (request.retry_set_aside ? 0 : before.invalid), 0);
  const hasFailed = last_run?.status === "failed" && last_run.id > before.last_audit_id;
  const did = details({ counts, invalid: stuck, reason: hasFailed && last_run.reason });
  if (counts.set_aside || stuck || hasFailed) return notice("bad", `Ended with failures: ${did}.`);
  if (model_trouble && did) return notice("warn", `Ended while the model is failing: ${did}.`);
  return did ? notice("good", `Done: ${did}.`) : notice("plain", "Nothing was waiting.");
}

const card = (title, figure, ...notes) =>
  h(".card", h("h2.muted", title), h("p.figure", figure), h(".muted", notes));

const figures = (workspace) =>
  panel(async () => {
    const {
      spend,
      backlog_age_seconds: age,
      lease_expires_at: lease,
      ...status
    } = await call(workspace, "workspace.status");
    const meter = h("meter", {
      max: spend.daily_tokens,
      high: spend.daily_tokens * 0.8,
      value: spend.tokens,
      "aria-label": "Spend",
    });
    return [
      status.paused &&
        notice("warn", "The pipeline is paused on this gateway, and runs only when asked."),
      status.model_trouble && notice("bad", `The model is failing: ${status.model_trouble}`),
      status.extracting &&
        status.engine === "model" &&
        notice("plain", "Waiting for the model to answer about a batch of turns."),
      spend.capped &&
        notice("warn", "Today's cap is reached, so the rules stand in for the model."),
      h(
        ".cards",
        card(
          "To extract",
          counted(status.pending, "turn"),
          age === null ? "Nothing is waiting" : `The backlog is ${duration(age)} old`,
        ),
        card(
          "To consolidate",
          `${number(status.staged)} staged`,
          lease ? ["Leased until ", time(lease, { timeStyle: "medium" })] : "The lease is free",
        ),
        card(
          "Engine",
          status.engine,
          status.deferred
            ? `${counted(status.deferred, "turn")} for the model to catch up on`
            : `${counted(status.observations, "turn")} stored`,
        ),
        card(
          "Spend today (UTC)",
          counted(spend.tokens, "token"),
          `of ${number(spend.daily_tokens)}, in ${counted(spend.calls, "call")}`,
          meter,
        ),
      ),
    ];
  }, "time");

const runs = (workspace) =>
  panel(async () => {
    const { items } = await call(workspace, "audit.list", { actions: RUNS, newest_first: true });
    const ended = items.filter(hasRun).slice(0, 10);
    return ended.length
      ? auditTable(workspace, ended)
      : empty(
          "No recent runs",
          "A run turns what is staged into records. The audit log has all of them.",
        );
  });
