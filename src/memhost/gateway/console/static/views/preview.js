// The context that an agent would be given for a task, and why each item is in it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { PERSON, filterBar } from "../filters.js";
import { counted, day, number } from "../format.js";
import { panel } from "../panel.js";
import { empty, field, kindTag, meta, notice, recordLink, section } from "../parts.js";
import { go } from "../route.js";
import { recordButton } from "./inbox.js";

const BUDGET = "1500";
const GROUPS = {
  standing_requests: "Standing requests",
  applicable_patterns: "Decisions and lessons",
  suggested_skills: "Skills",
  remarks: "Remarks",
  relevant_episodes: "Episodes and turns",
};

export function preview(place) {
  const task = h("input", {
    type: "text",
    placeholder: "Leave it empty for the start of a session",
  });
  const budget = h("input", { type: "number", min: 1, max: 1000000, required: true });
  const people = filterBar(place, [{ ...PERSON, any: "Not given" }]);
  const result = panel(() => context(place));

  const typed = () => ({
    task: task.value.trim(),
    budget: budget.value !== BUDGET && budget.value,
  });

  function show() {
    [task.value, budget.value] = [place.task ?? "", place.budget ?? BUDGET];
    people.show(place);
  }

  function moved(next) {
    place = next;
    show();
    result.restart();
  }

  // Choosing a person also takes the task that has been typed so far.
  const choose = ({ target }) => go({ ...typed(), person: target.value });
  people.addEventListener("change", choose, { capture: true });

  function onsubmit(event) {
    event.preventDefault();
    go(typed());
  }

  const form = h(
    "form.task",
    { onsubmit },
    field("Task", task),
    h(".field", h("span", "Person"), people),
    field("Token budget", budget),
    h("button.primary", "Show"),
  );
  show();
  return {
    content: h(".page", h("header", h("h1", "What would an agent be told?")), form, result),
    moved,
  };
}

async function context({ workspace, task = "", person, budget = BUDGET }) {
  const request = { query: task, person, token_budget: Number(budget), explain: true };
  const told = await call(workspace, "recall.context", request);
  const { items: remarks } = told.remarks.length
    ? await call(workspace, "recall.remarks", { limit: 1000 })
    : { items: [] };
  const warnings = told.warnings.map((warning) => notice("warn", warning));
  if (!told.text)
    return [
      warnings,
      empty(
        "It would be told nothing",
        "Nothing is known for this task, or nothing fits the budget.",
      ),
    ];

  function entry(item) {
    const start = item.text.replace(/…$/, "");
    const isIt = ({ source }) =>
      source.observation_id === item.slug && source.quote.replace(/\s+/g, " ").startsWith(start);
    const remark = told.remarks.includes(item) && remarks.find(isIt);
    return h(
      "li.card",
      meta(
        kindTag(told.remarks.includes(item) ? "remark" : item.kind),
        recordLink(item, item.kind === "observation" ? "Open the turn" : item.slug),
        item.workspace_id !== workspace && `from ${item.workspace_id}`,
        day(item.at),
        counted(item.tokens, "token"),
        remark && recordButton(workspace, remark.source),
      ),
      h("p.text", item.text),
      h("p.why", item.why),
    );
  }

  const group = (title, items) =>
    items.length > 0 && section(title, h("ul.told", items.map(entry)));
  const { candidates, included } = told.retrieval_stats;
  const leftOut = Object.keys(candidates).reduce(
    (n, layer) => n + candidates[layer] - (included[layer] ?? 0),
    0,
  );
  const usage = {
    max: told.token_budget,
    value: told.estimated_tokens,
    "aria-label": "Tokens used",
  };
  return [
    warnings,
    h("p.figure", `${number(told.estimated_tokens)} of ${counted(told.token_budget, "token")}`),
    h("meter", usage),
    leftOut > 0 &&
      h("p.hint", `Left out for lack of room, or as repeats: ${counted(leftOut, "item")}.`),
    h(
      ".sides",
      h(
        "div",
        group("Summary", told.summary ? [told.summary] : []),
        Object.entries(GROUPS).map(([name, title]) => group(title, told[name])),
      ),
      section("As the agent gets it", h("pre.context", told.text)),
    ),
  ];
}
