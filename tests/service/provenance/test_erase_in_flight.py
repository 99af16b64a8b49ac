"""Nothing that was read before an erase writes the erased text or names back."""

import memhost
from tests.builders import PAUSED, learn
from tests.failures import fails
from tests.service.provenance.stories import NATS, on_both_stores, said


@on_both_stores
async def test_unsaved_read_counts_of_any_process_do_not_bring_a_name_back(place):
    def opened():
        return memhost.open_host(**place.options, config=PAUSED, clock=place.clock)

    async with opened() as host, opened() as other:
        client = host.client("acme")
        await learn(client, said("marlow", NATS))
        await host.client("acme", worker_id="ann").query("jobs")
        for one in (host, other):
            await one.client("acme", worker_id="marlow").query("jobs")
            await one.client("acme", session_id="quill-7").query("jobs")
        assert (await client.erase(worker_id="marlow")).verified
        assert (await client.erase(text="quill")).verified
        await other.client("acme", worker_id="bob").query("jobs")
        for one in (host, other):
            shown = (await one.client("acme").stats()).model_dump_json()
            assert ("marlow" in shown, "quill" in shown) == (False, False)
    assert (b"marlow" in place.everything(), b"quill" in place.everything()) == (False, False)
    async with opened() as host:
        sessions = (await host.client("acme").stats()).sessions
        assert {session.worker_id for session in sessions} == {"ann", "bob", None}


async def test_a_reflection_that_was_handed_out_before_an_erase_is_refused(client, place):
    await learn(client, "ask marlow. the staging cluster is in the basement")
    handed_out = await client.next_reflection()
    await client.erase(text="marlow")
    quote = "the staging cluster is in the basement"
    candidate = {"kind": "knowledge", "text": f"Marlow says {quote}.", "quote": quote}
    with fails("not_found", "erased since"):
        await client.submit_reflection(handed_out.reflection_id, [candidate])
    again = await client.next_reflection()
    submitted = await client.submit_reflection(again.reflection_id, [candidate | {"text": quote}])
    assert (submitted.accepted, b"marlow" in place.everything().lower()) == (1, False)
