// Numbers, times and audit entries in words.

import { h } from "./dom.js";

export const number = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (counts) => Object.values(counts).reduce((total, n) => total + n, 0);

export const day = (at) => new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });

export function time(at, style = { dateStyle: "medium", timeStyle: "short" }) {
  return h("time", { datetime: at, title: at }, new Date(at).toLocaleString(undefined, style));
}

export function duration(seconds) {
  const units = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "second"];
  return counted(Math.floor(seconds / size), unit);
}

const singular = (name) => name.replace(/ies(?=_|$)/, "y").replace(/(?<!s)s(?=_|$)/, "");

export function details({ reason, counts, invalid }) {
  const tallies = Object.entries({ ...counts, invalid })
    .filter(([, n]) => n)
    .map(([name, n]) => `${number(n)} ${n === 1 ? singular(name) : name}`);
  return words([reason, ...tallies].filter(Boolean).join(", "));
}

export function headline(entry) {
  const what = entry.action === "undo" ? `undo of ${entry.subject}` : entry.action;
  return [sentence(`${what} ${entry.status}`), details(entry)].filter(Boolean).join(": ");
}
