import anyio
import pytest

import memhost
from memhost.client.paging import every
from memhost.service.provenance.erasure import verify
from memhost.service.provenance.erasure.removal import scan
from memhost.text.loose_match import LooseMatcher
from memhost.types.observations import Bookmark
from tests import postgres
from tests.builders import PAUSED, body, learn, observation, records
from tests.failures import fails
from tests.service.provenance.stories import (
    NATS,
    NEW_PORT,
    OLD_PORT,
    histories,
    on_both_stores,
    recalled,
    said,
    state,
)
from tests.stores import Place

CODE = "plum-heron-4471"
REMEMBER = f"Remember: the door code is {CODE}."


def on_disk(place, word="heron"):
    return word.encode() in place.everything().lower()


@on_both_stores
async def test_text_is_gone_from_every_place_that_held_it(host, client, place):
    task = f"{'Move the old build machines to the new rack, ' * 2}so plum heron 4471 is unplugged"
    tools = [{"name": "Bash", "call": "make move", "result": f"ok\n{CODE.upper()}", "ok": True}]
    await learn(client, REMEMBER, NATS, observation(task, tools=tools))
    await client.edit("decision", "door-code-plum-heron-4471", metadata={"tags": ["door"]})
    content = f"---\ntitle: On {CODE}\n{CODE}: [{CODE}]\nstatus: {CODE}\n---\nKnock, then {CODE}."
    write = {"kind": "knowledge", "slug": CODE, "content": content, "idempotency_key": "once"}
    await client.call("memory.write", **write)
    await client.write("skill", "old", f"---\nstatus: replaced\nreplaced_by: knowledge:{CODE}\n---")
    await client.write("knowledge", "edited", f"---\ntype: door  # {CODE}\n---\nAsk Ann.")
    await client.write("knowledge", "edited", "Ask Bob.")
    await host.client("acme", worker_id=CODE).write("skill", "named", "Wave.")
    await client.push(observation(f"Hush: {CODE}", privacy={"searchable": False}))
    await client.push(observation(f"It is {CODE}, I think", session_id=CODE, tickets=[CODE]))
    with place.tampering() as tx:
        tx.insert("staging (id, staged_at, size, entry)", [(99, 0, 9, f'{{"{CODE}": 1}}')])
        tx.execute("UPDATE pending SET complaint = ?", f"no such quote: {CODE}")

    before = await histories(client)
    rehearsed = await client.erase(text=CODE, dry_run=True)
    assert (rehearsed.verified, await histories(client), on_disk(place)) == (False, before, True)
    report = await client.erase(text=CODE)
    assert (report.verified, report.remaining, on_disk(place)) == (True, [], False)
    assert report.counts == rehearsed.counts
    assert any("PostgreSQL" in line for line in report.out_of_reach) == (
        "database_url" in place.options
    )

    assert (await client.query("heron")).items == []
    [knock] = (await client.query("knock")).items
    assert (knock.title, knock.excerpt) == ("On (erased)", "Knock, then (erased).")
    assert (await client.read("skill", "old")).replaced_by == f"knowledge:{knock.slug}"
    assert (await state(client))[NATS] == ("open", 1)
    with fails("not_found", "has been erased"):
        await client.call("memory.write", **write)
    [entry] = (await client.audit(actions=["erase"])).items
    assert (entry.subject, entry.counts) == (None, report.counts)
    await client.run_pipeline()
    assert ((await client.check()).findings, on_disk(place)) == ([], False)


async def test_an_erased_turn_is_not_taken_again(client, place):
    await learn(client, turn := observation(REMEMBER))
    await client.erase(text=CODE)
    for again in (turn, said("copy", REMEMBER, 5)):
        assert (await client.push(again)).diagnostic.code == "duplicate_observation"
    await learn(client, NATS)
    assert (await state(client), on_disk(place)) == ({NATS: ("open", 1)}, False)


async def test_no_undo_brings_an_erased_record_back(client):
    await learn(client, said("ann", OLD_PORT))
    await learn(client, said("bob", NEW_PORT, 2))
    undone = await client.undo(run_id="run_2")
    assert (await client.erase(text="9090")).verified
    await client.undo(run_id=undone.run_id)
    assert "erased" not in await recalled(client, "decisions")
    assert await state(client) == {"the API port is 8080.": ("replaced", 1)}


async def test_text_that_memhost_itself_uses_is_erased_without_harm(client):
    receipt = await client.push(observation("The user saw content"))
    label = receipt.correlation_id[-8:]
    bookmark = Bookmark(transcript_id="log", fingerprints=["a1"], label=label)
    await client.push_batch([], bookmark=bookmark)
    await client.write("knowledge", "door", "---\ntitle: A title\npin: 4471\nsize: 2\n---\nOpen.")
    for text in ("user", "content", "title", "pin: 4471", label):
        assert (await client.erase(text=text)).remaining == []
    [turn] = await every(client.observations)
    assert (turn.excerpts[0].role, turn.excerpts[0].text) == ("user", "The (erased) saw (erased)")
    metadata = (await client.read("knowledge", "door")).metadata
    assert metadata == {"title": "A (erased)", "pin": "(erased)", "size": "2"}
    assert (await client.bookmark("log", ["a1"])).label not in ("", label)


async def test_the_search_afterwards_does_not_take_erasing_at_its_word(client, place):
    await learn(client, "The door code is plum\nheron 4471", NATS)
    with place.tampering() as tx:
        tx.execute("DELETE FROM observations WHERE seq = 2")
        traces = verify.of_text(tx, LooseMatcher(CODE))
    assert +traces.rows == {"observations": 1, "remarks": 1, "search_index": 1}


async def test_an_engine_that_had_read_the_text_cannot_write_it_back(place):
    reading, erased = anyio.Event(), anyio.Event()

    class Slow:
        async def extract(self, batch, memory):
            reading.set()
            await erased.wait()
            return await memhost.RULE_ENGINES.extractor.extract(batch, memory)

    engines = memhost.Engines(Slow(), memhost.RULE_ENGINES.consolidator)
    async with memhost.open_host(**place.options, config=PAUSED, engines=engines) as host:
        client = host.client("acme")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(learn, client, REMEMBER, NATS)
            await reading.wait()
            await client.erase(text=CODE)
            erased.set()
        assert NATS in map(body, await records(client))
        assert not on_disk(place)


def test_a_search_through_large_rows_never_leaves_postgres_waiting_long(database_url):
    idle_since = """SELECT state_change FROM pg_stat_activity
                    WHERE datname = current_database() AND state = 'idle in transaction'"""
    with Place.in_database(database_url).tampering() as tx:
        rows = scan(tx, "SELECT repeat('a', 200000) FROM generate_series(1, 3)")
        assert len({postgres.sql(database_url, idle_since)[0] for _ in rows}) == 3


@pytest.mark.parametrize(
    ("text", "stored", "left"),
    [
        (CODE, "PLUM_Heron 4471!", "(erased)!"),
        (CODE, "é ｐｌｕｍ\n   ｈｅｒｏｎ．４４７１ é", "é (erased) é"),
        ("Jose Strasse", "to JOSE\u0301 Straße.", "to (erased)."),
        ("istanbul", "İSTANBUL, at last", "(erased), at last"),
        ("パスワード", "そのﾊﾟｽﾜｰﾄﾞは", "その(erased)は"),
        ("김하나", "김하난 김하나는", "김하난 (erased)는"),
        ("a.*b+(c)d", "a.*b+(c)d or aXXbcd", "(erased) or aXXbcd"),
        (CODE, "the plum heron…", "the (erased)…"),
        (CODE, "plum-h [… 9 characters cut …] -4471", "(erased) [… 9 characters cut …] (erased)"),
        (CODE, "a plum, a heron", "a plum, a heron"),
        ("Akın", "breaking, akin_x, Akının, AKIN", "breaking, (erased)_x, (erased)ın, (erased)"),
        ("Anıl", "vanilla, vanil…", "vanilla, vanil…"),
        ("Røst", "frost, rostrum, ❤\ufe0fRost", "frost, rostrum, ❤\ufe0f(erased)"),
        ("Rost", "Frøst, Røst, frost", "Frøst, (erased), f(erased)"),
        ("Łódź", "在lodz市", "在(erased)市"),
        ("secret", "sec\u00adret, sec\u00adretary", "(erased), sec\u00adretary"),
        ("สมชายใจดี", "คุณสมชาย\u200bใจดีมาก", "คุณ(erased)มาก"),
        ("สมชาย\u200bใจดี", "คุณสมชายใจดี", "คุณ(erased)"),
        ("ពាក្យសម្ងាត់", "ប្តូរពាក្យ\u200c\u200bសម្ងាត់", "ប្តូរ(erased)"),
    ],
)
def test_text_is_found_however_it_was_written(text, stored, left):
    assert LooseMatcher(text).without(stored, fragments=True) == left


@pytest.mark.parametrize("text", ["", "abc", "- - - -", "ERASED!"])
def test_text_that_would_be_found_everywhere_is_refused(text):
    with pytest.raises(ValueError, match="the text"):
        LooseMatcher(text)


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        ("Akın", "Akin", "breaking"),
        ("Rost", "Røst", "Frøst"),
        ("สมชายใจดี", "คุณสมชาย\u200bใจดี", "ทดสอบ"),
    ],
)
async def test_what_search_finds_is_erased_and_longer_words_stay(client, text, gone, kept):
    await client.write("knowledge", "note", f"{gone} and {kept}")
    assert (await client.query(text)).items
    assert (await client.erase(text=text)).verified
    assert (await client.query(text)).items == []
    assert body(await client.read("knowledge", "note")).endswith(f"(erased) and {kept}")


def test_a_slug_shows_another_spelling_only_as_a_whole_word():
    assert LooseMatcher("Akın").shows_in("ask-akin")
    assert not LooseMatcher("Akın").shows_in("breaking-changes")


@pytest.mark.parametrize(
    ("text", "stored", "left"),
    [
        ("Anna", "Savannah, Annas, ANNA's, anna_k", "Savannah, Annas, (erased)'s, (erased)_k"),
        ("Al", "Al also", "(erased) also"),
        ("Анна", "Жанна и Анна", "Жанна и (erased)"),
        ("Rene", "Renée, René, Irene", "Renée, (erased), Irene"),
        ("राम", "आराम, रामायण, राम ने", "आराम, रामायण, (erased) ने"),
        ("田中", "私は田中さんに", "私は(erased)さんに"),
        ("アンナ", "ジョアンナとアンナは", "ジョアンナと(erased)は"),
        ("안나", "조안나, 안나는", "조안나, (erased)는"),
        ("สมชาย", "คุณสมชายมา", "คุณ(erased)มา"),
        ("Anna", "请问Anna在吗", "请问(erased)在吗"),
    ],
)
def test_whole_words_end_where_their_script_shows_it(text, stored, left):
    assert LooseMatcher(text, whole_words=True).without(stored) == left


@on_both_stores
async def test_whole_words_leaves_longer_words_and_their_slugs(client):
    region = "We decided to keep Savannah as the region name."
    await learn(client, "Anna joined.", region, "We decided that Anna runs Savannah.")
    report = await client.erase(text="Anna", whole_words=True)
    assert (report.verified, await state(client)) == (True, {region: ("open", 1)})
    assert (await client.query("anna")).items == []
    with fails("invalid_request", "goes with `text`"):
        await client.erase(worker_id="coder", whole_words=True)
    assert not LooseMatcher("Anna", whole_words=True).shows_in("keep-savannah")
