// Shows the console to someone who is signed in, and the form to anyone else.

import { callHost } from "./api.js";
import { fill, h } from "./dom.js";
import { onKey } from "./keyboard.js";
import { failure } from "./parts.js";
import { session } from "./session.js";
import { shell } from "./shell.js";
import { signIn } from "./views/sign-in.js";

const RETRY_MS = 2000;

let signedIn;

function show(reason) {
  signedIn?.abort();
  signedIn = new AbortController();
  fill(document.body, session.grant ? shell(signedIn.signal) : signIn(reason));
  document.querySelector("[type=password]")?.focus();
}

addEventListener("session", ({ detail }) => show(detail));
addEventListener("keydown", onKey);

/** Only a refusal ends the session, and `api.js` sees to that. An outage keeps the token. */
async function resume() {
  try {
    session.begin(session.secret, await callHost("token.describe"));
  } catch (error) {
    if (!session.secret) return;
    const advice = h("p.muted", "You are still signed in. Trying again…");
    fill(document.body, h("main.sign-in", h(".card", h("h1", "memhost"), failure(error), advice)));
    setTimeout(resume, RETRY_MS);
  }
}

if (session.secret) resume();
else show();
