// A modal dialog. It belongs to the place where it was opened, so leaving that closes it.

import { announce } from "./actions.js";
import { fill, focusSuccessor, h } from "./dom.js";
import { refresh } from "./live.js";
import { failure } from "./parts.js";
import { onNavigation } from "./route.js";

/**
 * `render(buttons)` gives the content. `buttons(label, act, options)` gives Cancel and a button
 * that acts, and `buttons()` only Close. If `act` throws, the content stays. Otherwise what it gives
 * is announced, or with `stay` replaces the content.
 */
export function dialog(title, render) {
  const [body, problem] = [h("div"), h("div")];
  const opener = document.activeElement;
  const closed = new AbortController();
  let acting = false;

  function onclose() {
    closed.abort();
    element.remove();
    const isLost = !opener.isConnected && document.activeElement === document.body;
    if (isLost) focusSuccessor(opener, document.querySelector("main")); // the page has reloaded
  }

  // What has been sent cannot be cancelled, so the dialog does not pretend that it can.
  function holdOpen(event) {
    if (acting && (event.type === "cancel" || event.key === "Escape")) event.preventDefault();
  }

  const attributes = { "aria-label": title, onclose, oncancel: holdOpen, onkeydown: holdOpen };
  const element = h("dialog", attributes, h("h1", title), body);

  function buttons(label, act, { tone = "danger", stay, oncancel } = {}) {
    function cancel() {
      oncancel?.();
      element.close();
    }
    if (!act) return h("footer", h("button", { onclick: cancel }, "Close"));
    const back = h("button", { onclick: cancel }, "Cancel");
    const forward = h(`button.${tone}`, { onclick: confirm }, label);

    function setActing(value) {
      acting = back.disabled = value;
      forward.ariaDisabled = value || null;
      // What is typed now would not be sent, and would be lost as the dialog closes.
      for (const control of body.querySelectorAll("input, textarea")) control.readOnly = value;
      fill(forward, value ? "Working…" : label);
    }

    async function confirm() {
      if (acting) return;
      setActing(true);
      fill(problem);
      const outcome = await act(closed.signal).catch((error) => error);
      setActing(false);
      refresh();
      if (element.open && outcome instanceof Error) fill(problem, failure(outcome));
      else if (element.open && stay) show([outcome, buttons()]);
      else {
        element.close();
        announce(outcome);
      }
    }
    return [problem, h("footer", back, forward)];
  }

  function show(content) {
    fill(body, content).ariaBusy = null;
    body.querySelector("textarea, footer button").focus(); // never the one that acts
  }

  document.body.append(element);
  element.showModal();
  onNavigation(() => element.close(), closed.signal);
  body.ariaBusy = "true";
  (async () => render(buttons))()
    .catch((error) => [failure(error), buttons()])
    .then(show);
}
