// Who is signed in. The token lasts as long as the tab, and is never in a cookie or an address.

const KEY = "memhost.token";

export const session = {
  secret: sessionStorage.getItem(KEY),
  /** What `token.describe` says of the secret. */
  grant: null,

  /** Only for what to offer: the gateway decides. */
  may: (permission) => session.grant.permissions.includes(permission),

  begin(secret, grant) {
    Object.assign(session, { secret, grant });
    sessionStorage.setItem(KEY, secret);
    dispatchEvent(new CustomEvent("session"));
  },

  end(reason) {
    Object.assign(session, { secret: null, grant: null });
    sessionStorage.removeItem(KEY);
    dispatchEvent(new CustomEvent("session", { detail: reason }));
  },
};
