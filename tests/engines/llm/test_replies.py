import json
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhost.engines.llm.chat import BadReplyError
from memhost.engines.llm.json_reply import json_object_in

WRAPPINGS = [
    "@",
    "\ufeff \n@\n",
    "Here is what I found:\n```json\n@\n```",
    "```\n@\n```\nAsk if {anything} is unclear.",
    'Sure, with {name} and a 5" disk: @',
    '<think>maybe {"items":[]}?</think>@',
    'maybe {"items":[]}?</think>@',
    '<think>start {"items":[{ and then</think>\n\n```json\n@\n```',
    '<think>start {"items":[{"text":"unfinished</think>Here it is: @',
    "<thinking>one</thinking>\n<thinking>two }]</thinking>@",
    'First {"items":[]}, but on reflection: @',
    '{"items":[,]} Sorry, corrected: @',
    'It starts with {"items": and goes on\n```json\n@\n```',
    "This one is about the <think> tag: @",
]
TEXTS = [
    "Build with ```make dist``` first",
    "Templates must keep the <think> tag",
    'Strip up to </think>{"items":[]} only',
    "Ends with </think>",
    "Strip </think>{} too",
    '```json\n{"a": 1}\n```',
    "<|endoftext|>",
    "C:\\ud83d\\",
    "部署 😀",
]
AWKWARD = st.lists(
    st.sampled_from([*'{}[]",:\\\n a', "<think>", "</think>", "```", "\n```"]), max_size=8
).map("".join)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_final_object_is_found_with_its_strings_intact(wrapping):
    for text in TEXTS:
        answer = {"items": [{"text": text}, {"text": "Queue is NATS"}]}
        for written in (json.dumps(answer), json.dumps(answer, indent=2, ensure_ascii=False)):
            assert json_object_in(wrapping.replace("@", written)) == answer


@given(st.sampled_from(WRAPPINGS), st.lists(AWKWARD, max_size=3))
def test_an_object_is_found_whole_or_not_at_all(wrapping, texts):
    answer = {"items": [{"text": text} for text in texts]}
    written = json.dumps(answer)
    assert json_object_in(wrapping.replace("@", written)) == answer
    for end in range(1, len(written)):
        with pytest.raises(BadReplyError):
            json_object_in(wrapping.partition("@")[0] + written[:end])


@pytest.mark.parametrize("text", TEXTS)
def test_no_cut_of_a_reply_yields_a_draft_or_a_fragment(text):
    written = json.dumps({"items": [{"text": text}, {"text": "Queue is NATS"}]})
    for wrapping in WRAPPINGS:
        for end in range(1, len(written)):
            with pytest.raises(BadReplyError):
                json_object_in(wrapping.partition("@")[0] + written[:end])


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "no JSON object"),
        ("Sorry, no heron today", "no JSON object"),
        ('<think>{"heron":[]}</think>Sorry', "no JSON object"),
        ('<think>{"heron":[]}</think>Sorry "', "no JSON object"),
        ('<think>maybe {"heron":[]}', "ends in its reasoning"),
        ('{"items":[{"text":"heron"},{"text":"Retries are capp', "cut off"),
        ('{"items":[]} or {"items":[{"text":"heron"},]}', "not JSON.*column"),
        ('{"items":[]} or {items: [{"text":"heron"}]}', "not JSON"),
        ('{"items":[]} or {\'items\': [{"text":"heron"}]}', "not JSON"),
        ('{"items":[{"text":"a 5" heron"},{"text":"b"}]}', "cut off"),
        ('{"items":[{"text":"a"}]},{"text":"heron"}]}', "brackets"),
        ('{"items":[]},"more":["heron"]}', "brackets"),
        ('[{"text":"heron"}]', "a list"),
        ('[{"text":"a"},{"text":"heron"}', "a list"),
        ('{"heron":NaN}', "number"),
        ('{"heron":-1e999}', "number"),
        pytest.param('{"heron":' + "9" * 5000 + "}", "number", id="long number"),
        pytest.param('{"heron":' * 100_000 + "1" + "}" * 100_000, "nested", id="deep"),
    ],
)
def test_an_unusable_reply_is_explained_and_not_quoted(text, saying):
    with pytest.raises(BadReplyError, match=saying) as caught:
        json_object_in(text)
    assert "heron" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"green \ud83d", "green \ufffd"),
        (r"\uDE00\uD83D\uD83D\uDE00", "\ufffd\ufffd😀"),
        (r"\\\ud83d", "\\\ufffd"),
        (r"a\u0000b", "a\ufffdb"),
        ("raw \ud83d\0\n", "raw \ufffd\ufffd\n"),
    ],
    ids=ascii,
)
def test_what_no_store_can_hold_is_replaced(written, read):
    assert json_object_in(f'{{"{written}":["{written}"]}}') == {read: [read]}


@pytest.mark.parametrize("text", ["{}", " { } ", "<think>nothing</think>{}"])
def test_an_empty_object_is_an_object(text):
    assert json_object_in(text) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", ["{", "{ ", '{"', "{}", "{a", " ", "\n", "\\", '"', "</think>", '{"</think>', '{"\n```']
)
def test_time_is_linear(unit):
    started = time.process_time()
    for text in (unit * 100_000, "{" + unit * 100_000 + "!", "{}" + unit * 100_000 + "!"):
        with suppress(BadReplyError):
            json_object_in(text)
    assert time.process_time() - started < 5
