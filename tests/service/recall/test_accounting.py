import memhost
from tests.builders import PAUSED


async def test_a_sessions_tokens_are_stored_unasked_and_reading_waits_for_no_write(place):
    async def worker(ctx):
        known = await ctx.workspace_client.context("cache")
        await ctx.workspace_client.query("cache")
        return ctx.session_id, known.estimated_tokens

    async with memhost.open_host(**place.options, config=PAUSED) as host:
        await host.client("acme").write("knowledge", "cache", "Flush the cache at night.")
        await host.client("acme").write("knowledge", "long", "Something else entirely. " * 100)
        with place.tampering():  # holds the write lock
            session_id, tokens = await (await host.spawn(worker, workspace_id="acme")).wait()
            before = await host.client("acme").stats()
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        stats = await host.client("acme").stats()
        [session] = stats.sessions
        assert (session.session_id, session.calls, session.read_tokens) == (session_id, 2, tokens)
        assert stats.spending == before.spending
        assert session.saved_tokens == stats.everything_tokens - tokens - session.discovery_tokens

        assert (await host.client("acme").erase(worker_id=session.worker_id)).verified
        assert (await host.client("acme").stats()).sessions == []
