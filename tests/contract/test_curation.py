"""What a person needs to keep the memory right: states, filters, reasons, adding and rendering."""

from tests.builders import body, learn, made_up_key, observation
from tests.contract.settings import contract
from tests.failures import fails

REMARK = "please use dayjs instead of moment for the dates"


def said_by(author, text, **fields):
    return observation(excerpts=[{"role": "user", "author": author, "text": text}], **fields)


@contract
async def test_lists_give_each_records_state_and_filter_by_it(world):
    client = world.client
    await client.write("knowledge", "plain", "A note.")
    await client.write("knowledge", "old", "---\nstatus: Historical\npinned: true\n---\nA note.")
    await client.write(
        "decision", "over", "---\nstatus: replaced\nreplaced_by: knowledge:plain\n---\nA note."
    )
    await client.write("knowledge", "gone", "A note.")
    await client.delete("knowledge", "gone")
    await client.create_ticket("A note", id="work", state="queued")
    await client.write_objective("goal", title="A note")
    states = {
        "plain": "open",
        "old": "historical",
        "over": "replaced",
        "work": "queued",
        "goal": "active",
    }
    for page in (await client.index(), await client.timeline(), await client.query("note")):
        assert {item.slug: item.state for item in page.items} == states
        assert [item.slug for item in page.items if item.pinned] == ["old"]
    for slug, state in (states | {"gone": "archived"}).items():
        found = (await client.timeline(state=state.upper())).items
        assert [(item.slug, item.state) for item in found] == [(slug, state)]
    assert [entry.subject for entry in (await client.audit(state="queued")).items] == [
        "ticket/work"
    ]
    assert (await client.call("recall.names")).statuses == ["historical", "replaced"]


@contract
async def test_records_turns_and_the_audit_log_filter_by_author(world):
    client = world.client
    await learn(client, said_by("Ada", "Never push to main."), said_by("Ad", "Hi.", worker_id="qa"))
    await world.host.client("acme", author="Ada").write("knowledge", "hers", "A note.")
    found = (await client.timeline(author="Ada")).items
    assert sorted(item.kind for item in found) == ["knowledge", "observation", "request"]
    assert [item.title for item in (await client.timeline(author="Ad")).items] == ["Hi."]
    actions = [entry.action for entry in (await client.audit(author="Ada")).items]
    assert actions == ["observation.push", "record.created", "memory.write"]
    assert len((await client.audit(worker_id="qa", status="queued")).items) == 1
    assert (await client.audit(worker_id="qa", status="rejected")).items == []
    names = await client.call("recall.names")
    assert (names.authors, names.worker_ids) == (["Ad", "Ada"], ["coder", "qa"])


@contract
async def test_a_half_typed_word_is_completed_after_the_exact_matches(world):
    client = world.client
    for slug, text in {
        "a": "The port.",
        "b": "The portal.",
        "c": "Authentication.",
        "d": "Москва.",
    }.items():
        await client.write("knowledge", slug, text)
    await client.push(observation("First\nkubernetes"))

    async def found(query):
        hits = await client.call("memory.query", query=query, complete=True)
        return [hit.slug[:3] for hit in hits.items]

    assert (await client.query("authenticat the por")).items[1:] == []
    for query, wanted in {
        "port": ["a", "b"],
        "AUTHENTICATI": ["c"],
        "мос": ["d"],
        "kube": ["obs"],
        "%_": [],
        "ortal": [],
    }.items():
        assert await found(query) == wanted


@contract
async def test_a_word_is_completed_only_from_what_the_search_can_find(world):
    client, crowd = world.client, " ".join(f"zebra{letter}" for letter in "abcdefghijklm")
    await client.write("decision", "wanted", "Use zebrawood.")
    ada, bot = world.host.client("acme", author="Ada"), world.host.client("acme", trusted=False)
    for number in range(2):
        await ada.write("decision", f"own-{number}", f"---\npersonal: true\n---\n{crowd}")
        await bot.write("decision", f"proposed-{number}", crowd)
        await client.push(said_by("Ada", f"{crowd} {number}"))
        await client.push(observation(f"{crowd} {number}", privacy={"searchable": False}))
    hits = await world.host.client("acme", author="Ben").call(
        "memory.query", query="zeb", complete=True
    )
    assert [hit.slug for hit in hits.items] == ["wanted"]


@contract
async def test_a_tickets_excerpt_has_no_markers(world):
    await world.client.create_ticket("Login", id="login")
    await world.client.comment_on_ticket("login", "It is slow.")
    assert (await world.client.query("slow")).items[0].excerpt == "It is slow."


@contract
async def test_an_added_record_is_named_without_its_secret_and_never_overwrites(world):
    client, key = world.client, made_up_key()
    first = await client.call("memory.add", kind="knowledge", text=f"{key} opens it", pinned=True)
    assert key[-12:].lower() not in first.model_dump_json().lower()
    assert (first.metadata["pinned"], bool(first.warnings)) == ("True", True)
    await client.delete("knowledge", first.slug)
    second = await client.call("memory.add", kind="knowledge", text=f"{key} opens it")
    assert second.slug == f"{first.slug}-2"
    with fails("invalid_request"):
        await client.call("memory.add", kind="knowledge", text=" \n")


@contract
async def test_an_added_contradiction_is_a_dispute_with_the_others_quote(world):
    client = world.client
    await learn(client, "Always use tabs for indentation.")
    added = await client.call(
        "memory.add", kind="request", text="Never use tabs for indentation.", pinned=True
    )
    [item] = (await client.inbox()).items
    assert (added.status, item.reason, item.source) == ("proposed", "dispute", None)
    assert "It is pinned." in item.detail
    assert item.other_source.quote == "Always use tabs for indentation."


@contract
async def test_a_remark_and_its_repeats_become_one_records_evidence(world):
    client = world.client
    await learn(client, observation(REMARK), observation(REMARK, session_id="s2"))
    fields = {"kind": "request", "text": "Use dayjs.", "remark": REMARK}
    proposal = await world.host.client("acme", trusted=False).call("memory.add", **fields)
    assert proposal.status == "proposed"
    [remark] = (await client.call("recall.remarks")).items
    record = await client.call("memory.add", **fields | {"remark": remark.source.quote})
    assert (body(record), record.status, record.support) == ("Use dayjs.", "open", 2)
    assert (await client.call("recall.remarks")).items == []
    with fails("not_found"):
        await client.call("memory.add", **fields | {"remark": "Nobody said this"})


@contract
async def test_a_bound_caller_sees_no_other_persons_remarks_or_name(world):
    await learn(world.client, said_by("Ada", REMARK))
    ben = world.host.client("acme", author="Ben")
    assert (await ben.call("recall.remarks")).items == []
    assert (await ben.call("recall.names")).authors == []
    assert (await ben.audit(author="Ada")).items == []
    with fails("not_found"):
        await ben.call("memory.add", kind="request", text="Use dayjs.", remark=REMARK)


@contract
async def test_an_explained_context_has_the_same_text_and_a_reason_for_each_item(world):
    client = world.client
    await learn(client, "Never push to main.", "We decided to keep sessions in Redis.", REMARK)
    await client.write("decision", "db", "---\npinned: true\n---\nUse PostgreSQL.")
    request = {"query": "sessions", "token_budget": 1000}
    plain = await client.call("recall.context", **request)
    explained = await client.call("recall.context", **request, explain=True)
    assert explained.text == plain.text
    assert "why" not in plain.model_dump_json()
    assert sorted(item.why for item in explained.items) == [
        "A request stands for every task.",
        "It is pinned.",
        "It matches “sessions”.",
    ]
    assert 0 < sum(item.tokens for item in explained.items) < explained.estimated_tokens


@contract
async def test_rendering_resolves_links_and_keeps_html_as_text(world):
    client = world.client
    await client.write("knowledge", "notes/c-sharp", "---\ntitle: C# 100%\n---\nA language.")
    text = "<b>x</b> [[C# 100%]] [[c-sharp#Part|it]] [f](c-sharp.md) [[None]]"
    text += " [w](https://a.example) [d](file:///etc/passwd) [t](tel:1)"
    await client.write("knowledge", "a", text)
    tokens = (await client.call("memory.render", kind="knowledge", slug="a")).body
    assert tokens[1].text == "<b>x</b> "
    links = [(t.record and t.record.slug, t.url) for t in tokens if (t.tag, t.nesting) == ("a", 1)]
    nowhere, note = (None, None), ("notes/c-sharp", None)
    assert links == [note, note, note, nowhere, (None, "https://a.example"), nowhere]
    assert sum(token.nesting for token in tokens) == 0


@contract
async def test_rendering_neither_drops_text_nor_multiplies_it(world):
    for slug, text in {
        "definition": "[TODO]: last",
        "uses": f"[a]: https://a.example/{'x' * 2000}\n\n{'[a] ' * 500}last",
        "deep": "".join(f"{'  ' * level}- item\n" for level in range(60)) + "\nlast",
        "padded": f"{'|a' * 250}|\n{'|-' * 250}|\n" + "last\n" * 100,
    }.items():
        await world.client.write("knowledge", slug, text)
        rendered = await world.client.call("memory.render", kind="knowledge", slug=slug)
        assert "last" in "".join(token.text for token in rendered.body)
        assert len(rendered.model_dump_json()) < 1000 + 2 * len(text)


@contract
async def test_the_status_changes_with_every_write_and_a_run_says_that_it_was_undone(world):
    client = world.client
    assert (await client.status()).last_audit_id == 0
    await learn(client, "Never push to main.")
    before = await client.status()

    async def undone_by():
        runs = (await client.audit(actions=["consolidation"], status="completed")).items
        return runs[0].undone_by

    undo = await client.undo(run_id=before.last_run.run_id)
    assert await undone_by() == undo.run_id
    assert (await client.status()).last_audit_id > before.last_audit_id
    await client.undo(run_id=undo.run_id)
    assert await undone_by() is None
