import itertools
import json
import socket
import ssl
import threading
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import anyio
import httpx
import pytest
import trustme

from memhost import Code
from memhost.engines.llm.chat import (
    BadReplyError,
    ContextOverflowError,
    Message,
    OutageError,
    Prompt,
    Tool,
    ToolCall,
)
from memhost.engines.llm.json_reply import json_object_in
from memhost.engines.llm.providers import open_chat
from memhost.engines.llm.providers.addresses import endpoint
from memhost.engines.llm.providers.chat_completions import CompletionsChat
from memhost.types.settings import ModelSettings
from tests.failures import fails
from tests.models import PROTOCOLS, PROVIDERS, Raw, ScriptedModel, call, fail, say

HELLO = Prompt("Be brief.", [Message("user", "Hello")], 100)
READ = Tool(
    "read", "Read a record.", {"type": "object", "properties": {"slug": {"type": "string"}}}
)
WITH_TOOLS = replace(HELLO, tools=[READ])
KEY = "-".join(["made", "up", "key"])


@pytest.fixture(params=PROTOCOLS)
def model(request):
    with ScriptedModel(request.param, lambda asked: say("Hi")) as model:
        yield model


def only(provider):
    return pytest.mark.parametrize("model", [provider], indirect=True)


def chat_with(model, **settings):
    return aclosing(open_chat(ModelSettings(**model.settings | settings)))


async def ask(model, prompt=HELLO, reply=None, **settings):
    if reply:
        model.script = lambda asked: reply
    async with chat_with(model, **settings) as chat:
        return await chat.complete(prompt)


def followed(prompt, *messages):
    return replace(prompt, messages=[*prompt.messages, *messages])


def answered(prompt, message):
    results = [Message("tool", "Done", answers=made.id) for made in message.calls]
    return followed(prompt, message, *results)


def choice(finish_reason="stop", **message):
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_a_prompt_is_answered_and_all_its_tokens_counted(model, backend):
    completion = anyio.run(ask, model, HELLO, say("Hi", tokens=900), backend=backend)
    assert (completion.message, completion.tokens) == (Message("assistant", "Hi"), 900)
    assert not completion.truncated
    [asked] = model.requests
    assert (asked.system, asked.messages, asked.max_tokens) == ("Be brief.", HELLO.messages, 100)
    assert (asked.schema, asked.tools, asked.tokens) == (None, [], 900)


async def test_a_schema_is_narrowed_to_what_the_provider_takes(model):
    def closed(**properties):
        names = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **names}

    text = {"type": "string", "maxLength": 80, "default": ""}
    schema = closed(items={"type": "array", "items": {"$ref": "#/$defs/Item", "title": "One"}})
    schema["properties"]["items"]["maxItems"] = 5000
    schema["$defs"] = {"Item": closed(default={"oneOf": [text, {"type": "null"}]})}
    completion = await ask(model, replace(HELLO, schema=schema), say({"items": []}))
    assert json_object_in(completion.message.text) == {"items": []}
    assert model.requests[0].schema["properties"]["items"]["description"] == '{"maxItems": 5000}'
    sent = model.requests[0].schema["$defs"]["Item"]["properties"]["default"]["anyOf"][0]
    assert sent.get("maxLength") == 80 or '"maxLength": 80' in sent["description"]


async def test_calls_and_their_results_make_the_round_trip(model):
    reply = call(("read", {"slug": "部署"}), ("missing", {}))
    message = (await ask(model, WITH_TOOLS, reply)).message
    first, second = message.calls
    assert (first.name, json.loads(first.arguments)) == ("read", {"slug": "部署"})
    prompt = followed(
        WITH_TOOLS,
        message,
        Message("tool", "Ship on Tuesday", answers=first.id),
        Message("tool", "No such tool", answers=second.id, failed=model.provider == "anthropic"),
        Message("user", "Finish now"),
    )
    await ask(model, prompt, say("Done"))
    assert (model.requests[1].messages, model.requests[1].tools) == (prompt.messages, ["read"])


async def test_blank_messages_and_broken_arguments_do_not_spoil_a_history(model):
    blank = (await ask(model, reply=say(""))).message
    prompt = followed(
        replace(WITH_TOOLS, system=""),
        blank,
        Message("user", "Again"),
        Message("assistant", "\n", [ToolCall("a", "read", '{"slug": ')]),
        Message("tool", "", answers="a"),
    )
    await ask(model, prompt)
    assert blank.text == ""
    assert model.requests[1].messages[3].calls == (ToolCall("a", "read", "{}"),)


async def test_a_reply_cut_at_the_limit_says_so(model):
    completion = await ask(model, reply=say('{"items":[', truncated=True))
    assert (completion.message.text, completion.truncated) == ('{"items":[', True)


async def test_half_an_emoji_is_replaced_in_both_directions(model):
    odd = "green \ud83d\0 😀"
    completion = await ask(model, replace(HELLO, system="half \ud83d"), say(odd))
    [made] = (await ask(model, WITH_TOOLS, call((odd, {"slug": odd})))).message.calls
    slug = json_object_in(made.arguments)["slug"]
    assert {completion.message.text, made.name, slug} == {"green \ufffd\ufffd 😀"}
    assert model.requests[0].system == "half \ufffd"


@only("anthropic")
async def test_signed_reasoning_goes_back_unchanged(model):
    thinking = {"type": "thinking", "thinking": "Look first.", "signature": "abc"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}}
    reply = Raw(200, {"content": [thinking, {"type": "text", "text": ""}, use]})
    completion = await ask(model, WITH_TOOLS, reply)
    await ask(model, answered(WITH_TOOLS, completion.message))
    assert (completion.message.text, completion.tokens) == ("", None)
    assert model.requests[1].body["messages"][1]["content"] == [thinking, use]


@only("openai")
async def test_the_liberties_of_compatible_servers_are_taken_in_stride(model):
    reply = choice(
        content=[{"type": "thinking"}, {"type": "text", "text": "Looking"}],
        reasoning_content="Look first.",
        tool_calls=[
            {"function": {"name": "read", "arguments": {"slug": "a"}}, "extra_content": {"s": 1}},
            {"id": "same", "function": {"name": "read", "arguments": ""}},
            {"id": "same", "function": {"name": "read", "arguments": "{broken"}},
        ],
    )
    completion = await ask(model, WITH_TOOLS, reply)
    message = completion.message
    assert (message.text, completion.tokens) == ("Looking", None)
    assert [made.arguments for made in message.calls] == ['{"slug": "a"}', "{}", "{broken"]
    await ask(model, answered(WITH_TOOLS, message))
    sent = model.requests[1].body["messages"][2]
    assert sent["reasoning_content"] == "Look first."
    assert sent["tool_calls"][0]["extra_content"] == {"s": 1}


@only("openai")
async def test_a_model_that_refuses_max_tokens_is_next_sent_its_new_name(model):
    text = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead."
    )
    refusal = Raw(400, {"error": {"message": text, "code": "unsupported_parameter"}})
    model.script = lambda asked: refusal if "max_tokens" in asked.body else say("Hi")
    async with chat_with(model) as chat:
        await chat.complete(HELLO)
        await chat.complete(HELLO)
    assert [asked.body.get("max_completion_tokens") for asked in model.requests] == [None, 100, 100]


def test_openai_itself_is_never_sent_max_tokens():
    request = CompletionsChat(ModelSettings(name="any"))._request(HELLO)  # built, and not sent
    assert (request["max_completion_tokens"], "max_tokens" in request) == (100, False)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1 "])
async def test_the_base_url_is_taken_as_people_write_it(model, ending):
    assert (await ask(model, base_url=model.url + ending)).message.text == "Hi"


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("/openai", "/openai/v1/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/a%20b/v4", "/a%20b/v4/chat/completions"),
        ("/engine/chat/completions", "/engine/chat/completions"),
    ],
)
def test_a_base_url_keeps_its_own_path(base, path):
    assert str(endpoint(f"http://[::1]:81{base}", "/chat/completions")) == f"http://[::1]:81{path}"


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    "url",
    [
        "heron:11434",
        "ftp://heron",
        "http://",
        "http://heron:port",
        "http://heron:99999",
        "http://[heron",
        "http://he ron",
        "http://heron..example",
        "http://user:heron@example",
        "http://example/v1?key=heron",
    ],
)
def test_a_malformed_base_url_is_refused_and_not_repeated(provider, url):
    with fails(Code.INVALID_CONFIGURATION, "base_url") as caught:
        open_chat(ModelSettings(provider=provider, name="any", base_url=url))
    assert "heron" not in str(caught.value)


async def test_the_key_is_read_at_each_call_and_only_from_the_named_variable(model, monkeypatch):
    for usual in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(usual, KEY)
    await ask(model)
    assert not {"authorization", "x-api-key"} & set(model.requests[0].headers)
    async with chat_with(model, api_key_env="MEMHOST_MODEL_KEY") as chat:
        with pytest.raises(OutageError, match=r"`api_key_env` names is not set"):
            await chat.complete(HELLO)
        monkeypatch.setenv("MEMHOST_MODEL_KEY", f"{KEY}\n“more”")
        with pytest.raises(OutageError, match="characters that no key has"):
            await chat.complete(HELLO)
        monkeypatch.setenv("MEMHOST_MODEL_KEY", f" {KEY}\n")
        await chat.complete(HELLO)
    [_, asked] = model.requests
    if model.provider != "anthropic":
        assert asked.headers["authorization"] == f"Bearer {KEY}"
    else:
        assert asked.headers["x-api-key"] == KEY


@pytest.mark.parametrize(
    ("kind", "error", "saying"),
    [
        ("overloaded", OutageError, "busy"),
        ("rate_limit", OutageError, "rate of calls"),
        ("unauthorized", OutageError, "api_key_env"),
        ("hang_up", OutageError, "broke off"),
        ("overflow", ContextOverflowError, "context"),
        ("refusal", BadReplyError, "refused"),
    ],
)
async def test_a_failure_costs_one_request(model, kind, error, saying):
    with pytest.raises(error, match=saying) as caught:
        await ask(model, reply=fail(kind))
    assert len(model.requests) == 1
    assert getattr(caught.value, "may_be_billed", False) == (kind == "hang_up")


OVERFLOW = (ContextOverflowError, "context")
NO_TOOLS = (OutageError, "no tool calls")
NO_CREDIT = (OutageError, "credit")
GARBLED = (BadReplyError, "could not parse")


@only("openai")
@pytest.mark.parametrize(
    ("status", "text", "expected"),
    [
        (413, "Entity too big", OVERFLOW),
        (400, "Your input exceeds the context window of this model.", OVERFLOW),
        (429, "Request too large for m on tokens per min (TPM): Limit 3, Requested 4", OVERFLOW),
        (400, "input length and `max_tokens` exceed context limit: 9 + 4 > 10", OVERFLOW),
        (400, "'max_tokens' is too large: 9. This model's maximum context length is 8", OVERFLOW),
        (400, "max_tokens must be at least 1, got -186.", OVERFLOW),
        (400, "request (9 tokens) exceeds the available context size (8 tokens)", OVERFLOW),
        (500, "Context size has been exceeded.", OVERFLOW),
        (500, "no user query found in messages", OVERFLOW),
        (429, "insufficient_quota", NO_CREDIT),
        (400, "Your credit balance is too low to access the Anthropic API.", NO_CREDIT),
        (402, "Pay", NO_CREDIT),
        (400, "library/m:latest does not support tools", NO_TOOLS),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', NO_TOOLS),
        (500, "tools param requires --jinja flag", NO_TOOLS),
        (400, "'response_format' of type 'json_schema' is not supported", (OutageError, "schema")),
        (400, "'m' does not support output format.", (OutageError, "schema")),
        (400, "max_tokens: 9 > 8, which is the maximum allowed", (OutageError, "reply_tokens")),
        (400, "Unsupported value: 'messages[0].role'", (OutageError, "every request")),
        (403, "Forbidden", (OutageError, "permissions")),
        (404, "model 'm' not found, try pulling it first", (OutageError, "`name`")),
        (405, "Method not allowed", (OutageError, "`provider`")),
        (408, "Timeout", (OutageError, "busy")),
        (409, "Conflict", (OutageError, "busy")),
        (429, "Lower max_tokens, or the maximum of requests", (OutageError, "rate of calls")),
        (503, "Loading model", (OutageError, "busy")),
        (500, "Failed to parse input at pos 9: prompt is too long", GARBLED),
        (500, "error parsing tool call: raw='{'", GARBLED),
        (400, "Output blocked by content filtering policy", (BadReplyError, "filter")),
        (400, "Something else", (BadReplyError, "HTTP 400")),
        (422, "Something else", (BadReplyError, "HTTP 422")),
    ],
)
async def test_errors_are_classed_by_what_would_cure_them(model, status, text, expected):
    text += " heron"
    shapes = [{"error": {"message": text}}, {"error": text}, {"object": "error", "message": text}]
    model.script = lambda asked: Raw(status, shapes[len(model.requests) - 1])
    async with chat_with(model) as chat:
        for _ in shapes:
            with pytest.raises(expected[0], match=expected[1]) as caught:
                await chat.complete(HELLO)
            assert "heron" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "reply", "error"),
    [
        ("openai", choice("content_filter", content="Half"), BadReplyError),
        ("openai", choice("abort", content="Half"), OutageError),
        ("openai", Raw(200, {"error": {"code": 413}}), ContextOverflowError),
        ("openai", Raw(200, {"error": "Upstream failed"}), OutageError),
        (
            "anthropic",
            Raw(200, {"content": [], "stop_reason": "schema_enforcement_failed"}),
            BadReplyError,
        ),
    ],
    indirect=["model"],
)
async def test_a_failure_under_status_200_is_not_an_answer(model, reply, error):
    with pytest.raises(error):
        await ask(model, reply=reply)


@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, b"<html>Sign in</html>"),
        Raw(400, b"The plain HTTP request was sent to HTTPS port"),
        Raw(200, b"\xff\xfe"),
        Raw(200, b"[" * 100_000),
        Raw(200, [1]),
        Raw(200, {"choices": [], "content": "Hi"}),
    ],
)
async def test_another_protocol_is_a_fault_of_the_set_up(model, reply):
    with pytest.raises(OutageError, match="check `base_url` and `provider`"):
        await ask(model, reply=reply)


async def test_a_redirect_is_not_followed(model):
    with pytest.raises(OutageError, match="redirects"):
        await ask(model, reply=Raw(307, b"", {"Location": f"{model.url}/elsewhere"}))
    assert len(model.requests) == 1


@only("anthropic")
async def test_the_time_to_wait_is_read_in_each_form_and_bounded(model):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    for headers, seconds in [
        ({}, None),
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "1", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": soon}, pytest.approx(600, abs=60)),
        ({"Retry-After": "-3"}, 0),
        ({"Retry-After": "1e999"}, 3600),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "later"}, None),
    ]:
        with pytest.raises(OutageError) as caught:
            await ask(model, reply=Raw(429, b"", headers))
        assert caught.value.retry_after_seconds == seconds


async def test_a_server_that_is_down_has_billed_nothing(model):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OutageError, match="cannot be reached") as caught:
            await ask(model, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert not caught.value.may_be_billed
    assert "127.0.0.1" not in str(caught.value)


async def test_an_untrusted_certificate_is_named_as_the_cause(model):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    def shake_hands():
        with suppress(OSError), listener.accept()[0] as plain:
            context.wrap_socket(plain, server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=shake_hands, daemon=True).start()
        with pytest.raises(OutageError, match="SSL_CERT_FILE") as caught:
            await ask(model, base_url=f"https://127.0.0.1:{listener.getsockname()[1]}")
    assert not caught.value.may_be_billed


@pytest.mark.slow
async def test_the_deadline_holds_while_a_reply_trickles_in(model):
    over = threading.Event()
    trickle = (b" " for _ in itertools.takewhile(lambda _: not over.wait(0.02), range(3000)))
    with pytest.raises(OutageError, match="timeout_seconds") as caught:
        await ask(model, reply=Raw(200, trickle), timeout_seconds=1)
    over.set()
    assert caught.value.may_be_billed


async def test_an_endless_reply_is_dropped(model):
    with pytest.raises(BadReplyError, match="larger than"):
        await ask(model, reply=Raw(200, itertools.repeat(b" " * 65536)))


async def test_a_closed_chat_sends_nothing(model):
    async with chat_with(model) as chat:
        await chat.complete(HELLO)
    with pytest.raises(OutageError, match="closed"):
        await chat.complete(HELLO)
    assert len(model.requests) == 1


async def test_calls_run_side_by_side(model):
    together = threading.Barrier(3, timeout=30)
    model.script = lambda asked: say(str(together.wait()))
    async with chat_with(model) as chat, anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(chat.complete, HELLO)
    assert model.most_at_once == 3


CALLING = Message("assistant", calls=[ToolCall("a", "read", "{}")])


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("prompt", "saying"),
    [
        (followed(HELLO, CALLING, Message("user", "Well?")), "needs its result"),
        (followed(HELLO, Message("tool", "Done", answers="a")), "answers no call"),
        (followed(HELLO, Message("assistant", "Hi")), "speak last"),
        (replace(HELLO, schema={"type": "object"}), "closed"),
    ],
)
async def test_the_scripted_model_fails_a_test_that_breaks_the_protocol(provider, prompt, saying):
    with (
        pytest.raises(AssertionError, match=saying),
        ScriptedModel(provider, lambda asked: say("Hi")) as model,
        pytest.raises(BadReplyError),
    ):
        await ask(model, prompt)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_scripted_model_serves_only_its_own_route(provider):
    with pytest.raises(AssertionError, match="no route"), ScriptedModel(provider, say) as model:
        httpx.post(f"{model.url}/v1/completions", json={})


async def test_the_scripted_model_fails_a_test_whose_script_fails():
    with (
        pytest.raises(ZeroDivisionError),
        ScriptedModel("openai", lambda asked: 1 / 0) as model,
        pytest.raises(BadReplyError),
    ):
        await ask(model)
