// What the token may do, so that a page offers only that. The gateway decides all the same.

import { call } from "./api.js";
import { h } from "./dom.js";
import { session } from "./session.js";

let capabilities = [];

export async function loadAccess(workspace) {
  ({ capabilities } = await call(workspace, "workspace.describe"));
}

export const may = (operation) => capabilities.includes(operation);

/** Says why a control is missing, or gives null if the operation is allowed. */
export function unless(operation, permission, doing) {
  if (may(operation)) return null;
  const reason = session.may(permission)
    ? "is not open to a token that is untrusted or bound to a person"
    : `needs a token with the ${permission} permission`;
  return h("p.hint", `${doing} ${reason}.`);
}
