// Shows the console to someone who is signed in, and the form to anyone else.

import { callHost } from "./api.js";
import { fill } from "./dom.js";
import { onKey } from "./keyboard.js";
import { session } from "./session.js";
import { shell } from "./shell.js";
import { signIn } from "./views/sign-in.js";

let signedIn;

function show(reason) {
  signedIn?.abort();
  signedIn = new AbortController();
  fill(document.body, session.grant ? shell(signedIn.signal) : signIn(reason));
  document.querySelector("[type=password]")?.focus();
}

addEventListener("session", ({ detail }) => show(detail));
addEventListener("keydown", onKey);

if (!session.secret) show();
else
  callHost("token.describe").then(
    (grant) => session.begin(session.secret, grant),
    (error) => session.end(error.message),
  );
