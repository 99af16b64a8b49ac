// Shortcuts. Everything that they do can also be reached with Tab.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { table } from "./parts.js";
import { here, href, visit } from "./route.js";
import { session } from "./session.js";

const find = (selector) => document.querySelector(selector);
const open = (page) => () => visit(href({ workspace: here().workspace, page }));

const SHORTCUTS = {
  "/": ["Search", search],
  j: ["Next in the list, as does ↓", () => step(1)],
  k: ["Previous in the list, as does ↑", () => step(-1)],
  m: ["Memory", open("memory")],
  i: ["Inbox", open("inbox")],
  v: ["Preview", open("preview")],
  t: ["Timeline", open("timeline")],
  a: ["Audit", open("audit")],
  p: ["Pipeline", open("pipeline")],
  o: ["Workers", open("workers")],
  w: ["Workspaces", () => visit("#/")],
  Escape: ["Leave the search box, or close the record", () => find("a.back")?.click()],
  "?": ["These shortcuts", showShortcuts],
};

export function showShortcuts() {
  const rows = Object.entries(SHORTCUTS).map(([key, [purpose]]) => [h("kbd", key), purpose]);
  dialog("Keyboard shortcuts", (buttons) => [table(["Key", "Goes to"], rows), buttons()]);
}

function search() {
  if (here().page !== "memory") open("memory")();
  find("[type=search]")?.focus();
  find("[type=search]")?.select();
}

function step(by) {
  const rows = [...document.querySelectorAll("a.row")];
  const at = rows.indexOf(document.activeElement.closest("a.row") ?? find("a.row[aria-current]"));
  rows[document.activeElement.matches("input") ? 0 : Math.max(at + by, 0)]?.focus();
}

export function onKey(event) {
  const { key, target } = event;
  if (!session.grant || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (find("dialog")) return;
  const arrow = target.matches("a.row, [type=search]") && { ArrowDown: 1, ArrowUp: -1 }[key];
  const typing = target.matches("input, select, textarea");
  if (arrow) step(arrow);
  else if (typing && key === "Escape") target.blur();
  else if (!typing && Object.hasOwn(SHORTCUTS, key)) SHORTCUTS[key][1]();
  else return;
  event.preventDefault();
}
