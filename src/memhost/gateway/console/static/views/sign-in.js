import { callHost } from "../api.js";
import { fill, h } from "../dom.js";
import { brand, failure } from "../parts.js";
import { session } from "../session.js";

const COMMAND = "memhost token create --runtime console \\\n  -w '*' --allow read,write,maintain";

export function signIn(reason) {
  const field = h("input", {
    type: "password",
    id: "token",
    required: true,
    autocomplete: "off",
    placeholder: "mh_…",
  });
  const errorBox = h("div", reason ? failure({ message: reason }) : null);

  async function submit(event) {
    event.preventDefault();
    const secret = field.value.trim();
    try {
      if (!/^[!-~]+$/.test(secret))
        throw new Error("that is not a token: one starts with `mh_` and has no spaces");
      session.begin(secret, await callHost("token.describe", {}, { secret }));
    } catch (error) {
      fill(errorBox, failure(error));
      field.select();
    }
  }

  return h(
    "main.sign-in",
    h(
      "form.card",
      { onsubmit: submit },
      h(".brand", brand()),
      h("h1", "Keep your agents' memory right"),
      h("label", { for: "token" }, "Token"),
      field,
      errorBox,
      h("button.primary", "Sign in"),
      h("p.muted", "No token yet? Make one where the gateway runs, with the same data folder:"),
      h("pre", COMMAND),
    ),
  );
}
