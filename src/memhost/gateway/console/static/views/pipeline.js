// The backlog, the model's spend, the latest runs, and what is stuck.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, details, duration, number, time } from "../format.js";
import { panel } from "../panel.js";
import { empty, lacking, notice, section, failure } from "../parts.js";
import { session } from "../session.js";
import { RUNS, auditTable } from "./audit.js";
import { invalidEntries, setAside } from "./stuck.js";

export function pipeline({ workspace }) {
  const given = (permission, purpose, make) =>
    session.may(permission) ? make(workspace) : lacking(permission, purpose);
  const parts = [
    given("read", "The backlog", figures),
    given("read", "The list of runs", runs),
    given("maintain", "Seeing invalid entries", invalidEntries),
    given("maintain", "Seeing these turns", setAside),
  ];
  const [status, latest, invalid, aside] = parts;
  const outcome = h("div", { role: "status" });
  const content = h(
    ".page",
    h(
      "header",
      h("h1", "Pipeline"),
      h(
        "button.primary",
        { onclick: ({ target }) => runNow(workspace, target, outcome) },
        "Run now",
      ),
    ),
    outcome,
    status,
    section("Latest runs", latest),
    section("Invalid staging entries", invalid),
    section("Turns set aside", aside),
  );
  return { content, reload: () => parts.forEach((part) => part.reload?.()) };
}

async function runNow(workspace, button, outcome) {
  if (!session.may("maintain")) return fill(outcome, lacking("maintain", "Running the pipeline"));
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true"; // `disabled` would drop the focus
  const told = (counts) => notice("good", `Done: ${details({ counts }) || "nothing was waiting"}.`);
  fill(outcome, await call(workspace, "pipeline.run").then(told, failure));
  button.ariaDisabled = null;
  dispatchEvent(new Event("changed"));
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
  });

const runs = (workspace) =>
  panel(async () => {
    const { items } = await call(workspace, "audit.list", { actions: RUNS, newest_first: true });
    const ended = items
      .filter(({ status }) => status === "completed" || status === "failed")
      .slice(0, 10);
    return ended.length
      ? auditTable(workspace, ended)
      : empty(
          "No recent runs",
          "A run turns what is staged into records. The audit log has all of them.",
        );
  });
