// The selects that narrow a list. Their values live in the address, so that Back restores them.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { options } from "./parts.js";
import { go } from "./route.js";

const plain = (names) => names.map((name) => [name, name]);
const KINDS =
  "decision request pattern skill episode knowledge summary schema ticket objective workflow document";
const STATUSES = ["open", "replaced", "resolved", "archived"];
const TICKET_STATES = ["planning", "ready", "queued", "inprogress", "done", "closed"];

/** A filter has a `label`, the text for `any`, and its `choices`. It may `clear` others. */
export const KIND = {
  name: "kind",
  label: "Kind",
  any: "All kinds",
  choices: () => [...plain(KINDS.split(" ")), ["observation", "turn"]],
  clears: { ticket: null },
};
export const STATUS = {
  name: "status",
  label: "Status",
  any: "Any status",
  choices: ({ statuses }) => plain([...new Set([...STATUSES, ...statuses])]),
  clears: { ticket: null },
};
export const TICKET = {
  name: "ticket",
  label: "Ticket state",
  any: "Any ticket state",
  choices: () => TICKET_STATES.map((state) => [state, state.replace("inp", "in p")]),
  clears: { kind: null, status: null },
};
export const PERSON = {
  name: "person",
  label: "Person",
  any: "Anyone",
  choices: ({ authors }) => plain(authors),
};
export const WORKER = {
  name: "worker",
  label: "Worker",
  any: "Any Worker",
  choices: ({ worker_ids }) => plain(worker_ids),
};
export const OF_RECORDS = [KIND, STATUS, TICKET, PERSON, WORKER];

export const isFiltered = (place, filters) => filters.some(({ name }) => place[name]);

/** The request's fields for `OF_RECORDS`. */
export const requestOf = ({ kind, status, ticket, person, worker }) => ({
  kinds: ticket ? ["ticket"] : kind && [kind],
  state: ticket ?? status,
  author: person,
  worker_id: worker,
});

/** Gives an element with the selects, whose `show(place)` sets their values. */
export function filterBar(place, filters) {
  let names = { authors: [], worker_ids: [], statuses: [] };
  const selects = filters.map(({ name, label, clears }) =>
    h("select", {
      "aria-label": label,
      onchange: ({ target }) => go({ ...(target.value && clears), [name]: target.value }),
    }),
  );
  // Names are slow to list, so they are fetched again only when someone may want them.
  const element = h(".filters", { onpointerenter: loadNames, onfocusin: loadNames }, selects);
  let loading;

  element.show = (next = place) => {
    place = next;
    for (const [at, { name, any, choices }] of filters.entries()) {
      const [chosen, pairs] = [place[name] ?? "", [["", any], ...choices(names)]];
      if (!pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
      const listed = [...selects[at].options].map(({ value, text }) => [value, text]);
      if (String(listed) !== String(pairs)) fill(selects[at], options(pairs));
      selects[at].value = chosen;
      selects[at].classList.toggle("chosen", Boolean(chosen));
    }
  };

  async function loadNames() {
    if (loading) return;
    loading = true;
    names = await call(place.workspace, "recall.names").catch(() => names);
    loading = false;
    element.show();
  }

  element.show();
  loadNames();
  return element;
}
