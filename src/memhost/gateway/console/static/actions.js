// Buttons that write, and the message that says how it went.

import { fill, h } from "./dom.js";
import { refresh } from "./live.js";
import { failure, notice } from "./parts.js";

const SHOWN_MS = 8000;

export const announcements = h(".announcements", { "aria-live": "polite" });
let timer;

/** A failure stays until it is dismissed, unless it is an outage, which ends with that. */
export function announce(outcome) {
  const failed = outcome instanceof Error;
  const dismiss = h("button.small", { onclick: () => fill(announcements) }, "Dismiss");
  clearTimeout(timer);
  fill(announcements, h(".card", h("div", failed ? failure(outcome) : outcome), dismiss));
  if (!failed) timer = setTimeout(() => fill(announcements), SHOWN_MS);
}

export const done = (text, { warnings = [] } = {}) => [
  notice("good", text),
  warnings.map((warning) => notice("warn", `Note: ${warning}.`)),
];

/** A button that runs `act` once at a time, and announces what that gives or throws. */
export function actionButton(selector, attributes, label, act) {
  async function onclick({ currentTarget: button, detail: clicks }) {
    // By the second click of a double click, another item's button can be in this one's place.
    if (button.ariaDisabled || clicks > 1) return;
    button.ariaDisabled = "true"; // `disabled` would drop the focus
    announce(await act().catch((error) => error));
    button.ariaDisabled = null;
    refresh();
  }
  return h(selector, { ...attributes, onclick }, label);
}
