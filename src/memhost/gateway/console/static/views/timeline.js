// Turns and records in order of time, newest first.

import { call } from "../api.js";
import { h } from "../dom.js";
import { OF_RECORDS, isFiltered, requestOf } from "../filters.js";
import { day, time } from "../format.js";
import { empty } from "../parts.js";
import { browser, row } from "./browser.js";

export const timeline = (place, scope) =>
  browser(place, scope, { name: "Timeline", fetchPage, render });

const fetchPage = (place, cursor) =>
  call(place.workspace, "recall.timeline", { ...requestOf(place), newest_first: true, cursor });

function render(place, items) {
  if (!items.length && isFiltered(place, OF_RECORDS))
    return empty("Nothing passes these filters", "Clear one to see more.");
  if (!items.length)
    return empty(
      "Nothing has happened yet",
      "Turns that agents report, and the records made of them, appear here.",
    );
  return items.map((item, i) => [
    (i === 0 || day(item.at) !== day(items[i - 1].at)) && h("h2.day", day(item.at)),
    row(item, time(item.at, { timeStyle: "short" })),
  ]);
}
