// Turns and records in order of time, newest first.

import { call } from "../api.js";
import { h } from "../dom.js";
import { day, time } from "../format.js";
import { paged } from "../panel.js";
import { empty, lacking } from "../parts.js";
import { here } from "../route.js";
import { session } from "../session.js";
import { browser, kindFilter, kindsOf, row } from "./browser.js";

export function timeline(place) {
  if (!session.may("read")) return { content: lacking("read", "The timeline") };
  const fetchPage = (cursor) =>
    call(place.workspace, "recall.timeline", {
      kinds: kindsOf(here()),
      newest_first: true,
      cursor,
    });
  return browser(place, kindFilter(place), paged(fetchPage, byDay));
}

function byDay(items) {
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
