import pytest

import memhost

SECRET = "0123456789abcdef"


@pytest.mark.parametrize(
    ("key", "digits"),
    [
        ("ana@example.com", "d2c72940060c165514db4b66e0108c41"),
        (b"ana@example.com", "d2c72940060c165514db4b66e0108c41"),
        ("Ana@example.com", "7a7eaae093ba7a30bb61cbc2656af583"),
        ("山田@example.jp", "29050614d1f2d301067bc77cab7af582"),
        ("\ud800", "feafe03a59d910f17c3155a519acbfe7"),
    ],
    ids=ascii,
)
def test_ids_never_change(key, digits):
    """The values are those of `openssl dgst -sha256 -hmac`."""
    assert memhost.workspace_id_for(key, secret=SECRET, prefix="cust-") == f"cust-{digits}"
    assert memhost.workspace_id_for(key, secret=SECRET.encode()) == digits
    assert memhost.workspace_id_for(key, secret=SECRET[::-1]) != digits


@pytest.mark.parametrize(
    "wrong",
    [
        {"key": " "},
        {"key": None},
        {"secret": SECRET[1:]},
        {"secret": None},
        {"prefix": "Cust-"},
        {"prefix": "-"},
        {"prefix": "c" * 33},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(wrong):
    with pytest.raises(memhost.MemhostError, match=f"invalid_request: `{next(iter(wrong))}`"):
        memhost.workspace_id_for(**{"key": "ana@example.com", "secret": SECRET} | wrong)


@pytest.mark.parametrize("prefix", ["", "cust-", "token_", "c" * 32])
async def test_an_id_names_a_workspace_and_is_not_taken_for_a_secret(host, prefix):
    name = memhost.workspace_id_for("ana@example.com", secret=SECRET, prefix=prefix)
    receipt = await host.client(name).record_interaction("Hello.")
    assert (receipt.redactions, await host.workspaces()) == (0, [name])
