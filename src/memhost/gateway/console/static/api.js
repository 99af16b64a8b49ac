// Calls to the gateway. A failure is an Error with the problem document's `code`.

import { session } from "./session.js";

const failure = (code, message) => Object.assign(new Error(message), { code });

export async function request(path, { secret = session.secret, headers, ...options }) {
  // The session's name keeps a person's browsing apart from the agents' in `memhost stats`.
  headers = { Authorization: `Bearer ${secret}`, "Memhost-Session": "console", ...headers };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw failure(
      "gateway_unavailable",
      "the gateway cannot be reached; is `memhost serve` running?",
    );
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && secret === session.secret) {
    session.end("The token has expired or was revoked.");
  }
  throw failure(
    problem.code,
    problem.detail ?? `the gateway answered with status ${response.status}`,
  );
}

export async function callHost(operation, fields = {}, options = {}) {
  const body = JSON.stringify(fields);
  const response = await request(operation, { method: "POST", body, ...options });
  return response.json();
}

export const within = (workspace) => `workspaces/${encodeURIComponent(workspace)}`;

export const call = (workspace, operation, fields, options) =>
  callHost(`${within(workspace)}/${operation}`, fields, options);
