"""The single entry point, in one workspace and across several."""

from memhost.client.paging import every
from tests.builders import body, learn, made_up_key
from tests.contract.settings import contract
from tests.failures import fails


def names(found):
    return [f"{item.slug}@{item.workspace_id}" for item in found.items]


@contract
async def test_what_is_recorded_is_suggested_listed_and_accounted_for(world):
    client = world.host.client("acme", worker_id="coder", session_id="monday")
    said = {"user": f"Never flush the cache by hand. {made_up_key()}", "assistant": "ok " * 9000}
    first, again = [
        await client.record_interaction(**said, observed_at="2026-03-01", idempotency_key="k")
        for _ in range(2)
    ]
    assert (first.redactions, again.observation_id) == (1, first.observation_id)
    turn = await client.observation(first.observation_id)
    assert (turn.worker_id, turn.session_id) == ("coder", "monday")

    timed = {"name": "pytest", "result": "1 failed", "ok": False, "at": "2026-03-02T10:00:00+09:00"}
    actions = ["Read the log", timed, f"Used {made_up_key()}"]
    episode = await client.record_episode("Fix the cache", actions, "It was the TTL", ok=True)
    assert body(episode).splitlines()[2:5] == [
        "1. Read the log",
        "2. 2026-03-02T10:00:00+09:00 pytest → 1 failed (failed)",
        "3. Used <redacted>",
    ]
    await client.run_pipeline()
    advice = {one.kind: one.text for one in (await client.suggestions("cache")).items}
    assert advice.keys() == {"request", "episode"}
    assert advice["request"] == "Follow this request: Never flush the cache by hand."

    timeline = await every(client.timeline, kinds=["observation", "episode", "request"])
    assert [entry.kind for entry in timeline] == ["request", "observation", "episode"]
    around = await client.timeline(around=first.observation_id, limit=3)
    after = await client.timeline(limit=3, cursor=around.next_cursor)
    assert (around.items, [entry.kind for entry in after.items]) == (timeline, ["summary"])
    assert [entry.kind for entry in (await client.index()).items] == [
        "summary",
        "episode",
        "request",
    ]

    [entry] = (await client.index("TTL")).items
    [before] = (await client.stats(session_id="monday")).sessions
    await client.read(entry.kind, entry.slug)
    stats = await world.client.stats()
    [now] = stats.sessions
    assert (now.worker_id, now.read_tokens - before.read_tokens) == ("coder", entry.tokens)
    assert (now.discovery_tokens > 0, stats.layers["episodic"], stats.total) == (True, 2, 4)
    assert now.saved_tokens == max(
        0, stats.everything_tokens - now.discovery_tokens - now.read_tokens
    )


@contract
async def test_a_child_inherits_within_the_callers_grant_and_its_own_record_wins(world):
    org, team, child = (world.host.client(name) for name in ("org", "team", "acme"))
    await org.write("request", "licence", "Always add the licence header.")
    await team.write("knowledge", "indent", "Indent with tabs.")
    await learn(team, "The tabs in my browser are many")
    await child.write("knowledge", "indent", "Two spaces.")
    await team.set_parent("org")
    await child.set_parent("team")
    for workspace, parent in [(org, "acme"), (org, "org")]:
        with fails("invalid_request", "cycle"):
            await workspace.set_parent(parent)

    assert names(await child.query("tabs")) == ["indent@acme"]
    assert names(await child.query("licence", inherit=False)) == []
    known = await child.context("tabs")
    assert "- [request/licence@org, 2026-04-01] Always add" in known.text
    assert ("Two spaces" in known.text, "tabs" in known.text, known.left_out) == (True, False, [])
    assert (await child.read("request", "licence", from_workspace="org")).revision == 1

    async def worker(ctx):
        with fails("permission_denied"):
            await ctx.spawn(worker, also_reads=["*"])
        return await ctx.workspace_client.context("licence")

    for also_reads, left_out in [([], ["team"]), (["te*"], ["org"]), (["team", "org"], [])]:
        known = await (
            await world.host.spawn(worker, workspace_id="acme", also_reads=also_reads)
        ).wait()
        assert (known.left_out, "licence" in known.text) == (left_out, not left_out)


@contract
async def test_listing_searching_and_promoting_stay_inside_the_grant(world):
    for name in ("team-a", "team-b", "secret"):
        await learn(world.host.client(name), "We decided to keep sessions in Redis.")
    await world.host.client("team-b").write("skill", "gone", "Redis")
    await world.host.client("team-b").delete("skill", "gone")
    client = world.host.client("acme", also_reads=["team-*"])
    listed = await client.workspaces()
    assert [(w.workspace_id, w.total) for w in listed.items] == [("team-a", 3), ("team-b", 3)]
    assert listed.totals.layers == {"episodic": 2, "semantic": 4, "procedural": 0}
    found = await client.query("redis", kinds=["decision"], workspaces=["*"])
    assert names(found) == ["keep-sessions-redis@team-a", "keep-sessions-redis@team-b"]

    name = ("decision", "keep-sessions-redis")
    for refused in (
        lambda: client.context("redis", workspaces=["secret"]),
        lambda: client.read(*name, from_workspace="secret"),
        lambda: client.promote(*name, from_workspace="secret"),
        lambda: client.set_parent("secret"),
    ):
        with fails("permission_denied"):
            await refused()

    await client.write(*name, "Sessions are in files.")
    with fails("revision_conflict"):
        await client.promote(*name, from_workspace="team-a")
    for _ in range(2):
        copy = await client.promote(*name, from_workspace="team-a", replace=True)
    [source] = copy.sources
    assert (source.workspace_id, source.worker_id, source.quote) == ("team-a", "coder", body(copy))
    assert (copy.metadata["promoted_from"], copy.claimed_at) == (
        "team-a, revision 1",
        source.observed_at,
    )
    assert (await client.check()).findings == []
