// The frame around every page: navigation above, the status line below.

import { fill, h, refill } from "./dom.js";
import { sentence } from "./format.js";
import { showShortcuts } from "./keyboard.js";
import { brand, empty } from "./parts.js";
import { here, href } from "./route.js";
import { session } from "./session.js";
import { statusLine } from "./status-line.js";
import { switchTheme } from "./theme.js";
import { audit } from "./views/audit.js";
import { memory } from "./views/memory.js";
import { pipeline } from "./views/pipeline.js";
import { timeline } from "./views/timeline.js";
import { workspaces } from "./views/workspaces.js";

/** A view takes the place, and gives its `content`, `reload()`, and `moved(place)` if it cares. */
const PAGES = { memory, timeline, audit, pipeline };
const missing = () => ({ content: empty("There is no such page", "Choose one above.") });

export function shell(signal) {
  const [nav, main, footer] = [h("nav", { "aria-label": "Pages" }), h("main"), h("footer.status")];
  let shown, view, following;

  function show() {
    const place = here();
    const { workspace, page } = place;
    const sameWorkspace = shown && workspace === shown.workspace;
    if (!sameWorkspace) {
      following?.abort();
      following = new AbortController();
      const live = workspace && session.may("read");
      fill(
        footer,
        live ? statusLine(workspace, AbortSignal.any([signal, following.signal])) : grant(),
      );
    }
    if (sameWorkspace && page === shown.page) view.moved?.(place);
    else {
      view = (!workspace ? workspaces : Object.hasOwn(PAGES, page) ? PAGES[page] : missing)(place);
      fill(main, view.content);
      refill(nav, workspace ? pages(place) : null);
      document.title = workspace
        ? `${sentence(page)} · ${workspace} · memhost`
        : "Workspaces · memhost";
    }
    shown = place;
  }

  addEventListener("hashchange", show, { signal });
  addEventListener("changed", () => view.reload?.(), { signal });
  show();
  return [h("header.bar", h("a.brand", { href: "#/" }, brand()), nav, tools()), main, footer];
}

const pages = ({ workspace, page: current }) => [
  h("a.workspace", { href: "#/", title: "Change workspace" }, workspace),
  Object.keys(PAGES).map((page) =>
    h(
      "a.tab",
      { href: href({ workspace, page }), "aria-current": page === current && "page" },
      sentence(page),
    ),
  ),
];

const grant = () =>
  `Signed in for ${session.grant.runtime_id}, with ${session.grant.permissions.toSorted().join(", ")}`;

const tools = () =>
  h(
    ".tools",
    h("button.quiet.keys", { onclick: showShortcuts }, "Shortcuts"),
    h("button.quiet", { onclick: switchTheme, title: "Switch between light and dark" }, "Theme"),
    h("button.quiet", { onclick: () => session.end(), title: grant() }, "Sign out"),
  );
