"""Private blocks. Every test hides the word Quillon."""

import json

import pytest

from memhost.redaction.fields import redacted
from memhost.redaction.redactor import Redacted, Redactor
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.settings import Limits
from tests.builders import bytes_in, observation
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


def test_many_tags_are_one_block():
    assert REDACTOR.redact("<private>" * 20_000 + "\\" * 50_000) == Redacted("<redacted>", 1)


@pytest.mark.parametrize(
    "text",
    [
        "List<private> items = load();",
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
