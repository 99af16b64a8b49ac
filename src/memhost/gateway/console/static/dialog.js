// A modal dialog. The browser holds the focus inside it, and closes it on Escape.

import { fill, focusSuccessor, h } from "./dom.js";
import { failure } from "./parts.js";

/** `render(buttons)` gives the content; `buttons(label, act)` gives Cancel and a button that acts. */
export function dialog(title, render) {
  const body = h("div");
  const opener = document.activeElement;
  function onclose() {
    element.remove();
    if (!opener.isConnected) focusSuccessor(opener, document.body); // the page has reloaded
  }
  const element = h("dialog", { "aria-label": title, onclose }, h("h1", title), body);
  const close = (label) => h("button", { onclick: () => element.close() }, label);

  function buttons(label, act) {
    if (!act) return h("footer", close("Close"));
    async function confirm({ target }) {
      target.disabled = true;
      await show(async () => [await act(), buttons()]);
      dispatchEvent(new Event("changed"));
    }
    return h("footer", close("Cancel"), h("button.danger", { onclick: confirm }, label));
  }

  async function show(content) {
    body.ariaBusy = "true";
    fill(body, await content().catch((error) => [failure(error), buttons()]));
    body.ariaBusy = null;
    body.querySelector("footer button").focus(); // never the one that acts
  }

  document.body.append(element);
  element.showModal();
  show(async () => render(buttons));
}
