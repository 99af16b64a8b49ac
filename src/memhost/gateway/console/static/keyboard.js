// Shortcuts. Everything that they do can also be reached with Tab.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { table } from "./parts.js";
import { here, href } from "./route.js";
import { session } from "./session.js";

const find = (selector) => document.querySelector(selector);
const visit = (page) => () =>
  here().workspace && (location.hash = href({ workspace: here().workspace, page }));

const SHORTCUTS = {
  "/": ["Search", search],
  j: ["Next in the list, as does ↓", () => step(1)],
  k: ["Previous in the list, as does ↑", () => step(-1)],
  m: ["Memory", visit("memory")],
  t: ["Timeline", visit("timeline")],
  a: ["Audit", visit("audit")],
  p: ["Pipeline", visit("pipeline")],
  w: ["Workspaces", () => (location.hash = "#/")],
  Escape: ["Leave the search box, or close the record", () => find("a.back")?.click()],
  "?": ["These shortcuts", showShortcuts],
};

export function showShortcuts() {
  const rows = Object.entries(SHORTCUTS).map(([key, [purpose]]) => [h("kbd", key), purpose]);
  dialog("Keyboard shortcuts", (buttons) => [table(["Key", "Goes to"], rows), buttons()]);
}

function search() {
  function select() {
    find("[type=search]")?.focus();
    find("[type=search]")?.select();
  }
  if (find("[type=search]")) return select();
  if (visit("memory")()) addEventListener("hashchange", select, { once: true });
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
  const typing = target.matches("input, select");
  if (arrow) step(arrow);
  else if (typing && key === "Escape") target.blur();
  else if (!typing && key in SHORTCUTS) SHORTCUTS[key][1]();
  else return;
  event.preventDefault();
}
