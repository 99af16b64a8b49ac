"""The Responses API, Azure and Gemini, with the bodies that each documents or is known to send."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from memhost.embeddings.endpoint import EmbeddingEndpoint
from memhost.engines.llm.chat import BadReplyError, OutageError
from memhost.engines.llm.providers.addresses import CHAT, RESPONSES, endpoint
from memhost.types.settings import EmbeddingSettings, ModelSettings
from tests.engines.llm.test_providers import (
    HELLO,
    KEY,
    WITH_TOOLS,
    answered,
    ask,
    chat_with,
    choice,
    only,
)
from tests.models import PROTOCOLS, Raw, _Server, call, say

READING = call(("read", {}))
DEPLOYMENT = "/openai/deployments/scripted"
DATED = "?api-version=2025-01-01-preview"


def refusal(message, code=None, status=400, **more):
    error = {"message": message, "type": "invalid_request_error", "code": code, **more}
    return Raw(status, {"error": error})


def from_gemini(message, status="INVALID_ARGUMENT"):
    return Raw(400, [{"error": {"code": 400, "message": message, "status": status}}])


def response(*output, **fields):
    return Raw(200, {"object": "response", "status": "completed", "output": output} | fields)


NO_TOOLS_HERE = refusal(
    "Function tools with reasoning_effort are not supported for scripted in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)


def newer_model(asked):
    if not asked.tools:
        return say("Hi")
    return NO_TOOLS_HERE if "messages" in asked.body else READING


@only("openai-responses")
async def test_encrypted_reasoning_goes_back_in_order_at_every_step(model):
    prompt, expected = WITH_TOOLS, [{"role": "user", "content": "Hello"}]
    for n in "12":
        thought = {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": n}
        part = {"type": "output_text", "text": "Looking", "annotations": []}
        said = {"type": "message", "role": "assistant", "phase": "commentary", "content": [part]}
        made = {"type": "function_call", "id": f"fc_{n}", "call_id": n, "name": "read"}
        reply = response(thought | {"status": None}, said, made | {"arguments": "{broken"})
        prompt = answered(prompt, (await ask(model, prompt, reply)).message)
        result = {"type": "function_call_output", "call_id": n, "output": "Done"}
        expected += [thought, said, made | {"arguments": "{}"}, result]
    await ask(model, prompt, say("Done"))
    assert model.requests[-1].body["input"] == expected
    assert model.requests[-1].body["include"] == ["reasoning.encrypted_content"]


@only("openai-responses")
async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(model):
    refused = refusal("Encrypted content is not supported with this model.", param="include")
    model.script = lambda asked: refused if "include" in asked.body else READING
    async with chat_with(model) as chat:
        for _ in range(2):
            assert (await chat.complete(WITH_TOOLS)).message.calls
    assert len(model.requests) == 3


def failed(code):
    return response(status="failed", error={"code": code, "message": "It failed."})


@only("openai-responses")
@pytest.mark.parametrize(
    ("reply", "error", "saying"),
    [
        (failed("server_error"), OutageError, "failing"),
        (failed("rate_limit_exceeded"), OutageError, "rate of calls"),
        (failed("invalid_prompt"), BadReplyError, "filter"),
        (response(status="cancelled"), OutageError, "gave up"),
        (
            response(status="incomplete", incomplete_details={"reason": "content_filter"}),
            BadReplyError,
            "filter",
        ),
    ],
)
async def test_a_response_that_did_not_complete_is_classed(model, reply, error, saying):
    with pytest.raises(error, match=saying):
        await ask(model, reply=reply)


@only("openai")
@pytest.mark.parametrize(
    ("base", "chat_path", "responses_path"),
    [
        ("/v1", "/v1" + CHAT, "/v1/responses"),
        (DEPLOYMENT + DATED, DEPLOYMENT + CHAT + DATED, "/openai/v1/responses"),
    ],
)
async def test_refused_tools_move_to_the_responses_api(model, base, chat_path, responses_path):
    model.script, model.extra_fields = newer_model, {"reasoning", "reasoning_effort"}
    model.serve(chat_path, "openai")
    model.serve(responses_path, "openai-responses")
    settings = {"base_url": model.url + base, "extra_body": {"reasoning_effort": "low"}}
    async with chat_with(model, **settings) as chat:
        await chat.complete(HELLO)
        message = (await chat.complete(WITH_TOOLS)).message
        await chat.complete(answered(WITH_TOOLS, message))
    assert [asked.path for asked in model.requests] == [chat_path] * 2 + [responses_path] * 2
    first, *_, last = (asked.body for asked in model.requests)
    assert (first["reasoning_effort"], last["reasoning"]) == ("low", {"effort": "low"})
    assert "reasoning_effort" not in last


@only("openai")
async def test_a_server_without_the_responses_api_names_the_setting_and_still_extracts(model):
    model.serve("/v1/responses", "openai-responses")
    model.script = lambda asked: Raw(404, b"") if "input" in asked.body else newer_model(asked)
    async with chat_with(model) as chat:
        with pytest.raises(OutageError, match='reasoning_effort = "none"'):
            await chat.complete(WITH_TOOLS)
        assert (await chat.complete(HELLO)).message.text == "Hi"


@only("openai-responses")
async def test_an_address_that_ends_in_responses_chooses_that_api(model):
    settings = {"provider": "openai", "base_url": f"{model.url}/v1/responses/"}
    assert (await ask(model, reply=say("Hi"), **settings)).message.text == "Hi"


@pytest.mark.parametrize("model", PROTOCOLS, indirect=True)
async def test_a_token_count_that_no_store_could_hold_is_refused(model):
    with pytest.raises(OutageError, match="does not match"):
        await ask(model, HELLO, say("Hi", tokens=2**64))


@pytest.mark.parametrize("model", PROTOCOLS, indirect=True)
async def test_extra_fields_are_sent_and_options_for_tools_only_with_tools(model):
    extra = {"metadata": {"user_id": "team"}, "tool_choice": "auto"}
    model.extra_fields = set(extra)
    for prompt in (HELLO, WITH_TOOLS):
        await ask(model, prompt, say("Hi"), extra_body=extra)
    plain, with_tools = (asked.body for asked in model.requests)
    assert (plain["metadata"], "tool_choice" in plain) == ({"user_id": "team"}, False)
    assert with_tools.items() >= extra.items()


@only("openai-responses")
async def test_extra_fields_merge_with_the_requests_own(model):
    schema = {"type": "object", "additionalProperties": False}
    prompt = replace(WITH_TOOLS, schema=schema)
    text = {"verbosity": "low", "format": {"type": "text", "schema": {"title": "Other"}}}
    await ask(model, prompt, say({}), extra_body={"text": text, "include": ["other"]})
    [asked] = model.requests
    assert (asked.schema, asked.body["text"]["verbosity"]) == (schema, "low")
    assert asked.body["include"] == ["reasoning.encrypted_content", "other"]


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"extra_body": {"stream": True}}, "`stream`"),
        ({"extra_body": {"max_tokens": 9}}, "`reply_tokens`"),
        ({"extra_body": {"seed": 1}, "provider": "command", "command": "cat"}, "arguments"),
    ],
)
def test_extra_fields_that_cannot_work_are_refused(settings, saying):
    with pytest.raises(ValidationError, match=saying):
        ModelSettings(name="any", **settings)


@pytest.mark.parametrize(
    ("base", "route", "expected"),
    [
        ("", CHAT, "/openai/v1" + CHAT),
        ("/" + DATED, CHAT, "/openai/v1" + CHAT),
        ("/openai/v1/", RESPONSES, "/openai/v1/responses"),
        ("/openai/v1?api-version=preview", CHAT, f"/openai/v1{CHAT}?api-version=preview"),
        (DEPLOYMENT, CHAT, f"{DEPLOYMENT}{CHAT}?api-version=2024-10-21"),
        (DEPLOYMENT + CHAT + DATED, CHAT, DEPLOYMENT + CHAT + DATED),
        (DEPLOYMENT + CHAT + DATED, RESPONSES, "/openai/v1/responses"),
        ("/openai/responses" + DATED, RESPONSES, "/openai/responses" + DATED),
        ("/models" + DATED, CHAT, "/models" + CHAT + DATED),
    ],
)
def test_azures_addresses_are_taken_in_each_form(base, route, expected):
    host = "https://acme.openai.azure.com"
    assert str(endpoint(host + base, route)) == host + expected


TOKEN = ".".join(["eyJ" + "0", "made", "up"])


@only("openai")
@pytest.mark.parametrize(
    ("base", "query", "key", "headers"),
    [
        (DEPLOYMENT, DATED, KEY, (KEY, None)),
        (DEPLOYMENT, DATED, TOKEN, (None, f"Bearer {TOKEN}")),
        ("/openai/v1", "", KEY, (KEY, f"Bearer {KEY}")),
        ("/v1beta/openai", "", KEY, (None, f"Bearer {KEY}")),
    ],
)
async def test_the_key_goes_where_the_address_needs_it(
    model, monkeypatch, base, query, key, headers
):
    monkeypatch.setenv("MODEL_KEY", key)
    model.serve(base + CHAT + query, "openai")
    await ask(model, reply=say("Hi"), base_url=model.url + base + query, api_key_env="MODEL_KEY")
    sent = model.requests[0].headers
    assert (sent.get("api-key"), sent.get("authorization")) == headers


@pytest.mark.parametrize(
    ("base", "query", "header"),
    [(DEPLOYMENT, DATED, "api-key"), ("/v1beta/openai", "", "authorization")],
)
async def test_embeddings_take_the_same_addresses(monkeypatch, base, query, header):
    def answer(path, headers, content):
        seen.append((path, KEY in headers[header], json.loads(content)["input"]))
        # Gemini omits an index of 0.
        return Raw(200, {"data": [{"embedding": [0, 1], "index": 1}, {"embedding": [1, 0]}]})

    monkeypatch.setenv("MODEL_KEY", KEY)
    seen, server = [], _Server(answer)
    url = f"http://127.0.0.1:{server.server_address[1]}{base}{query}"
    embedder = EmbeddingEndpoint(EmbeddingSettings(base_url=url, api_key_env="MODEL_KEY"))
    try:
        vectors = await embedder.embed(["a", "b"], is_query=False)
    finally:
        await embedder.aclose()
        server.stop()
    assert vectors.tolist() == [[1, 0], [0, 1]]
    assert seen == [(f"{base}/embeddings{query}", True, ["a", "b"])]


@only("openai")
async def test_geminis_thought_signature_stays_on_its_own_call(model):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    made = {"id": "", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    message = (await ask(model, WITH_TOOLS, choice(tool_calls=[made | signed, made]))).message
    await ask(model, answered(WITH_TOOLS, message), say("Done"))
    first, second = model.requests[1].body["messages"][2]["tool_calls"]
    assert (first["extra_content"], "extra_content" in second) == (signed["extra_content"], False)


def stopped(reason):
    return Raw(200, {"choices": [{"index": 0, "finish_reason": reason}]})


@only("openai")
async def test_errors_of_the_account_and_of_the_prompt_are_told_apart(model):
    outages = [
        (refusal("This organization has been disabled."), "disabled"),
        (refusal("Contact us.", "account_deactivated"), "disabled"),
        (refusal("Billing hard limit has been reached"), "credit"),
        (refusal("This API key has been deactivated."), "api_key_env"),
        (refusal("No.", "unsupported_country_region_territory"), "region"),
        (refusal("json_schema is enabled only for api versions 2024-08-01-preview"), "api-version"),
        (refusal("The API deployment does not exist.", "DeploymentNotFound", 404), "`name`"),
        (from_gemini("API key not valid. Please pass a valid API key."), "api_key_env"),
        (from_gemini("API key expired. Please renew the API key."), "api_key_env"),
        (from_gemini("User location is not supported.", "FAILED_PRECONDITION"), "region"),
        (from_gemini('Invalid JSON payload received. Unknown name "seed"'), "extra_body"),
    ]
    inner = {"code": "ResponsibleAIPolicyViolation"}
    bad_replies = [
        (refusal("The response was filtered.", "content_filter", innererror=inner), "filter"),
        (stopped("content_filter: PROHIBITED_CONTENT"), "filter"),
        (stopped("function_call_filter: MALFORMED_FUNCTION_CALL"), "could not parse"),
    ]
    async with chat_with(model) as chat:
        for error, cases in [(OutageError, outages), (BadReplyError, bad_replies)]:
            for reply, saying in cases:
                model.script = lambda _, reply=reply: reply
                with pytest.raises(error, match=saying):
                    await chat.complete(HELLO)


NO_SCOPE = refusal("Insufficient permissions. Missing scopes: api.responses.write.", status=401)


@only("openai")
@pytest.mark.parametrize(
    "denial", [NO_SCOPE, refusal("No.", status=401), refusal("No.", status=403)]
)
async def test_a_key_that_is_refused_only_on_the_responses_api_is_told_so(model, denial):
    model.serve("/v1/responses", "openai-responses")
    model.script = lambda asked: newer_model(asked) if "messages" in asked.body else denial
    async with chat_with(model) as chat:
        with pytest.raises(OutageError, match=r"Responses API.*api\.responses\.write"):
            await chat.complete(WITH_TOOLS)
        assert (await chat.complete(HELLO)).message.text == "Hi"
        model.script = newer_model
        await chat.complete(WITH_TOOLS)
        model.script = lambda _: refusal("Incorrect API key provided.", status=401)
        with pytest.raises(OutageError, match="api_key_env"):
            await chat.complete(WITH_TOOLS)


@only("openai-responses")
async def test_a_missing_scope_is_named_without_a_switch(model):
    with pytest.raises(OutageError, match="Responses API"):
        await ask(model, reply=NO_SCOPE)
