// The frame around every page: navigation above, the status line below.

import { loadAccess } from "./access.js";
import { announcements } from "./actions.js";
import { call } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { discardDrafts } from "./drafts.js";
import { sentence } from "./format.js";
import { showShortcuts } from "./keyboard.js";
import { watch } from "./live.js";
import { reloadPanels } from "./panel.js";
import { brand, empty, failure, lacking } from "./parts.js";
import { here, href, onNavigation } from "./route.js";
import { session } from "./session.js";
import { statusLine } from "./status-line.js";
import { switchTheme } from "./theme.js";
import { audit } from "./views/audit.js";
import { inbox, inboxCount } from "./views/inbox.js";
import { memory } from "./views/memory.js";
import { pipeline } from "./views/pipeline.js";
import { preview } from "./views/preview.js";
import { timeline } from "./views/timeline.js";
import { workers } from "./views/workers.js";
import { noSuchWorkspace, workspaces } from "./views/workspaces.js";

const RETRY_MS = 2000;
const FINAL = ["permission_denied", "unauthorized_binding", "invalid_request", "not_found"];

/**
 * A view takes the place and `{signal, setTitle}`. It gives its `content`, and `moved(place)` if it
 * has state in the address. The signal is aborted when the user leaves the view.
 */
const PAGES = { memory, inbox, preview, timeline, workers, pipeline, audit };
const missing = () => ({ content: empty("There is no such page", "Choose one above.") });

export function shell(signedIn) {
  const [nav, main] = [h("nav", { "aria-label": "Pages" }), h("main", { tabindex: 0 })];
  const footer = h("footer.status");
  const scopes = {};
  let shown = null;
  let view, count, choose;

  /** Ends what belonged to the last workspace or view, and gives the signal of the next. */
  function renew(scope) {
    scopes[scope]?.abort();
    scopes[scope] = new AbortController();
    return AbortSignal.any([signedIn, scopes[scope].signal]);
  }

  function navigate() {
    const [before, place] = [shown, here()];
    shown = place;
    if (!before || place.workspace !== before.workspace) enter(place.workspace);
    else if (place.page !== before.page) showView();
    else view.moved?.(place);
  }

  function showView() {
    const { workspace, page } = shown;
    const signal = renew("view");
    const names = workspace ? [sentence(page), workspace] : ["Workspaces"];
    function setTitle(subject) {
      if (!signal.aborted)
        document.title = [subject, ...names, "memhost"].filter(Boolean).join(" · ");
    }
    setTitle();
    view = choose(page)(shown, { signal, setTitle });
    refill(main, view.content);
    refill(nav, workspace ? pages(shown, count?.element) : null);
  }

  function showOnly(content) {
    choose = () => () => ({ content });
    showView();
  }

  async function enter(workspace) {
    const signal = renew("workspace");
    count = null;
    fill(footer, grant());
    if (!workspace) {
      choose = () => workspaces;
      return showView();
    }
    if (!session.may("read")) return showOnly(lacking("read", "Browsing memory"));
    showOnly(h("div", { "aria-busy": "true" }));
    while (!signal.aborted) {
      try {
        const [status] = await Promise.all([
          call(workspace, "workspace.status"),
          loadAccess(workspace),
        ]);
        return signal.aborted || follow(workspace, status, signal);
      } catch (error) {
        if (signal.aborted) return;
        showOnly(h(".page", h("h1", "This workspace cannot be opened"), failure(error)));
        if (FINAL.includes(error.code)) return;
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }

  function follow(workspace, first, signal) {
    const line = statusLine(workspace);
    const pageOf = (page) => (Object.hasOwn(PAGES, page) ? PAGES[page] : missing);
    let exists;
    count = inboxCount(workspace);
    fill(footer, line.content);

    function onPoll(poll) {
      line.show(poll);
      if (poll.error) return;
      for (const outage of document.querySelectorAll("[data-code=gateway_unavailable]")) {
        if (outage.closest("dialog")) continue; // it says why nothing was saved
        (outage.closest(".announcements > *") ?? outage).remove();
      }
      if (poll.changed) count.reload();
      if (exists === (poll.status.last_audit_id !== 0)) return reloadPanels(poll.changed);
      exists = poll.status.last_audit_id !== 0;
      choose = exists ? pageOf : () => noSuchWorkspace;
      showView();
    }

    onPoll({ status: first, changed: true });
    watch(workspace, first, onPoll, signal);
  }

  onNavigation(navigate, signedIn);
  navigate();
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the page");
  const home = h("a.brand", { href: "#/" }, brand());
  return [h("header.bar", skip, home, nav, tools()), main, fill(announcements), footer];
}

const pages = ({ workspace, page: current }, count) => [
  h("a.workspace", { href: "#/", title: "Change workspace" }, workspace),
  Object.keys(PAGES).map((page) =>
    h(
      "a.tab",
      { href: href({ workspace, page }), "aria-current": page === current && "page" },
      sentence(page),
      page === "inbox" && count,
    ),
  ),
];

const grant = () =>
  `Signed in for ${session.grant.runtime_id}, with ${session.grant.permissions.toSorted().join(", ")}`;

function signOut() {
  discardDrafts();
  session.end();
}

const tools = () =>
  h(
    ".tools",
    h("button.quiet.keys", { onclick: showShortcuts }, "Shortcuts"),
    h("button.quiet", { onclick: switchTheme, title: "Switch between light and dark" }, "Theme"),
    h("button.quiet", { onclick: signOut, title: grant() }, "Sign out"),
  );
