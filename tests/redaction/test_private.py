"""Private blocks. Every test hides the word Quillon."""

import json

import pytest

import memhost
from memhost.client.paging import every
from memhost.interop.transcripts.ingest import ingest_paths
from memhost.redaction.fields import redacted
from memhost.redaction.redactor import Redacted, Redactor
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.settings import Limits
from tests.builders import PAUSED, bytes_in, observation
from tests.contract.settings import contract

REDACTOR = Redactor()
BLOCK = "<private>Quillon resigns</private>"


@pytest.mark.parametrize(
    "block",
    [
        BLOCK,
        "<PRIVATE>Quillon\n\nresigns</Private >",
        "<private>a <private>b</private> Quillon</private>",
        '<private reason="staff">password="Quillon</private>',
        "<private>write `</private>` after Quillon</private>",
        r"\u003cprivate\u003eQuillon\u003c/private\u003e",
        r"<private>Quillon<\/private>",
    ],
)
@pytest.mark.parametrize("template", ["One § two § three", "a§b", "`<private>` hides: §", "`§`"])
def test_a_block_goes_and_the_rest_stays(template, block):
    text, expected = template.replace("§", block), template.replace("§", "<redacted>")
    for _ in range(3):
        assert REDACTOR.suspects(text)
        assert REDACTOR.redact(text) == Redacted(expected, template.count("§"))
        assert "Quillon" not in REDACTOR.without_secrets(text)
        text, expected = json.dumps(text), json.dumps(expected)


@pytest.mark.parametrize("before", ["Note: ", "note", "line\\n", "秘密は", 'say "'])
def test_an_unclosed_block_runs_to_the_end(before):
    assert REDACTOR.redact(f"{before}<private>Quillon\nresigns").text == f"{before}<redacted>"


def test_a_block_that_markdown_escapes_goes():
    assert REDACTOR.redact(r"a \<private\>Quillon\</private\> b").text == r"a \<redacted> b"


def test_many_tags_are_one_block():
    assert REDACTOR.redact("<private>" * 20_000 + "\\" * 50_000) == Redacted("<redacted>", 1)


@pytest.mark.parametrize(
    "text",
    [
        "List<private> items = load();",
        "std::unique_ptr<Private>  d;\nauto e = std::make_unique<Private>{};",
        "fn find() -> Option<Private>\n{ None }",
        "List<Private>? found = null; if (a < private > b) stop();",
        "#include <private>\n/** @param <Private> the type */ int main() {}",
        '<Private path="/admin" component={Admin} /> and more',
        "Wrap it in `<private>` and `</private>` to hide it.",
        'Does "<private>" work? And the <private> tag, or `a <private> b`?',
        "ssh -i <private key>, then </private> alone",
    ],
)
def test_a_mention_stays(text):
    assert REDACTOR.redact(text) == Redacted(text, 0)


def built(*steps):
    builder = ObservationBuilder(Limits(), REDACTOR, EchoFilter())
    for method, *arguments in steps:
        getattr(builder, method)(*arguments)
    return builder.observation(**observation())


def test_a_block_takes_all_that_lies_between_its_excerpts():
    turn = built(
        ("user", "Rota. <private>Quillon"),
        ("tool", "grep", "Quillon", "Quillon"),
        ("assistant", "Quillon?"),
        ("user", "Quillon</private> Thanks."),
    )
    assert "Quillon" not in turn.content()
    assert (turn.excerpts[0].text, turn.excerpts[2].text) == (
        "Rota. <redacted>",
        "<redacted> Thanks.",
    )


def test_an_unclosed_block_takes_only_its_speakers_words():
    turn = built(
        ("tool", "log", "show", "user=<private> Quillon"),
        ("user", "Rota. <private>Quillon"),
        ("user", "Quillon"),
        ("assistant", "Drafted."),
    )
    assert [one.text for one in turn.excerpts] == ["Rota. <redacted>", "<redacted>", "Drafted."]
    assert turn.tools[0].result == "user=<redacted>"


def test_a_cut_does_not_expose_a_block():
    output = "a " * 900 + "<private>" + "Quillon " * 900 + "</private> end"
    assert built(("tool", "cat", "", output)).tools[0].result.endswith("a <redacted> end")


def test_a_runtime_sends_no_block_that_spans_excerpts():
    turn = built(("user", "a"), ("assistant", "b"))
    texts = ["Rota <private>Quillon", "Quillon</private> done"]
    excerpts = [one.model_copy(update={"text": texts.pop(0)}) for one in turn.excerpts]
    sent, _ = redacted(turn.model_copy(update={"excerpts": tuple(excerpts)}), REDACTOR)
    assert [one.text for one in sent.excerpts] == ["Rota <redacted>", "<redacted> done"]


@contract
async def test_no_write_stores_a_block(world):
    client = world.client
    await client.push(observation(f"Never deploy on Fridays. {BLOCK}"))
    await client.record_interaction(user="Rota <private>Quillon", assistant="Quillon</private> ok")
    await client.record_episode(f"Plan the rota {BLOCK}", outcome=BLOCK)
    await client.remember(
        "request", f"No Friday deploys {BLOCK}", f"Never deploy on Fridays. {BLOCK}"
    )
    await client.create_ticket(f"Rota {BLOCK}", description=BLOCK)
    await client.write("knowledge", "rota", f"---\ntitle: Rota {BLOCK}\n---\nOne {BLOCK} two three")
    edited = await client.edit("knowledge", "rota", old="two", new="<private>Quillon")
    assert edited.content.endswith("One <redacted> <redacted> three")
    assert (await client.query("rota")).items
    assert (await client.query("Quillon")).items == []
    assert b"quillon" not in bytes_in(world.scratch).lower()


@contract
async def test_a_ticket_keeps_no_block_and_an_unclosed_one_ends_with_its_comment(world):
    client = world.client
    ticket = await client.create_ticket("Rota", description="Plan <private>Quillon")
    await client.edit_ticket(ticket.id, title=f"New rota {BLOCK}")
    for comment in (f"First {BLOCK}", "Second <private>Quillon", "Third"):
        await client.comment_on_ticket(ticket.id, comment)
    kept = (await client.ticket(ticket.id)).model_dump_json()
    assert all(word in kept for word in ("New rota", "Plan", "First", "Second", "Third"))
    assert "Quillon" not in kept
    assert b"quillon" not in bytes_in(world.scratch).lower()


async def test_a_block_spans_the_observations_of_a_long_turn(tmp_path, data):
    middle = ["Quillon resigns"] * 2 * Limits().excerpts
    replies = ["Rota <private>", *middle, "Quillon</private> drafted"]
    rows = [{"role": "user", "content": "Draft it"}]
    rows += [{"role": "assistant", "content": reply} for reply in replies]
    (file := tmp_path / "chat.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    async with memhost.open_host(data, config=PAUSED) as host:
        await ingest_paths(host, "acme", [file])
        log = await every(host.client("acme").observations)
    assert len(log) == 3
    assert "<redacted> drafted" in [one.text for part in log for one in part.excerpts]
    assert b"quillon" not in bytes_in(data).lower()
