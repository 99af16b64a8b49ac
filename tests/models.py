"""A scripted model on the loopback, which is as strict about a request as its provider is.

    with ScriptedModel("openai", lambda asked: say({"items": []})) as model:
        config = {"model": model.settings}

A request that the provider would refuse, or an exception in the script, fails the test on exit.
"""

import itertools
import json
import re
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from memhost.engines.llm.chat import Message, ToolCall

PROVIDERS = ["openai", "anthropic"]
PROTOCOLS = [*PROVIDERS, "openai-responses"]
_MODEL = "scripted"
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass
class Asked:
    system: str
    messages: list[Message]
    tools: list[str]
    schema: dict | None
    max_tokens: int
    tokens: int = 0
    """The usage reported, once answered. An HTTP error reports none."""
    path: str = ""
    body: dict = field(default_factory=dict, repr=False)
    headers: dict = field(default_factory=dict, repr=False)

    @property
    def text(self):
        return "\n".join([self.system, *(message.text for message in self.messages)])


@dataclass(frozen=True)
class _Said:
    text: str = ""
    calls: tuple = ()
    truncated: bool = False
    refused: bool = False
    tokens: int | None = None


@dataclass(frozen=True)
class Raw:
    """A response as given. Its body is bytes, an iterator of chunks, or anything else as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def say(text, truncated=False, tokens=None):
    return _Said(_as_text(text), truncated=truncated, tokens=tokens)


def call(*calls):
    """Anthropic can send only an object, so there a string that is not one arrives as `{}`."""
    return _Said(calls=tuple((name, _as_text(arguments)) for name, arguments in calls))


def fail(kind):
    assert kind in ("refusal", "hang_up", *_OpenAI.errors), kind
    return _Said(refused=True) if kind == "refusal" else _Failure(kind)


@dataclass(frozen=True)
class _Failure:
    kind: str


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class _ViolationError(Exception):
    pass


def _require(condition, rule):
    if not condition:
        raise _ViolationError(rule)


def _fields(value, required, optional=""):
    """Only what every model of the provider takes is allowed."""
    missing = set(required.split()) - set(value)
    unknown = set(value) - {*required.split(), *optional.split()}
    _require(not missing and not unknown, f"missing fields {missing}, unknown fields {unknown}")


def _filled(text):
    _require(isinstance(text, str) and text.strip(), "content must not be empty")
    return text


def _check_schema(schema, refused):
    _require(not refused & set(schema), f"unsupported keywords {refused & set(schema)}")
    _require({"type", "anyOf", "$ref", "enum", "const"} & set(schema), "a schema needs a type")
    _require("$ref" not in schema or len(schema) == 1, "$ref takes no other keywords")
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        _require(schema.get("additionalProperties") is False, "objects must be closed")
        _require(set(schema.get("required", ())) == set(properties), "all must be required")
    items = [schema["items"]] if "items" in schema else []
    for part in (*properties.values(), *schema.get("$defs", {}).values(), *items):
        _check_schema(part, refused)
    for part in schema.get("anyOf", ()):
        _check_schema(part, refused)


def check_strict_schema(schema):
    """Fail if OpenAI's strict mode would refuse the schema."""
    _check_schema(schema, {"default", "oneOf", "allOf", "uniqueItems"})


def _tool_name(name, parameters):
    _require(_NAME.fullmatch(name), "a tool's name is letters, digits, _ and -")
    _require(parameters.get("type") == "object", "a tool's parameters must be an object")
    _require(not {"anyOf", "oneOf", "allOf"} & set(parameters), "no union of parameters")
    return name


def _check_conversation(asked):
    roles = [message.role for message in asked.messages]
    _require(roles[:1] == ["user"], "the user speaks first")
    _require(roles[-1] != "assistant", "the assistant must not speak last")
    _require(("assistant", "assistant") not in itertools.pairwise(roles), "roles must alternate")
    unanswered = []
    for message in asked.messages:
        if message.role == "tool":
            _require(message.answers in unanswered, "a tool's result answers no call")
            unanswered.remove(message.answers)
        else:
            _require(not unanswered, "every call needs its result in the next message")
            unanswered = [made.id for made in message.calls]
    _require(not unanswered, "every call needs its result")
    ids = [made.id for message in asked.messages for made in message.calls]
    _require(len(ids) == len(set(ids)), "the ids of calls must be unique")
    _require(len(asked.tools) == len(set(asked.tools)), "the names of tools must be unique")
    _require(type(asked.max_tokens) is int and asked.max_tokens > 0, "a token limit is needed")
    _require(asked.schema is None or asked.schema.get("type") == "object", "the root is an object")


class _OpenAI:
    base = "/v1"
    path = "/v1/chat/completions"
    errors = {  # noqa: RUF012
        "overloaded": (503, "server_error", "The engine is currently overloaded."),
        "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "overflow": (400, "context_length_exceeded", "Please reduce the length of the messages."),
        "unauthorized": (401, "invalid_api_key", "Incorrect API key provided."),
    }

    def error(self, code, message):
        kind = "server_error" if code == "server_error" else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def read(self, body, headers):
        _require(re.fullmatch(r"Bearer \S+", headers.get("authorization", "Bearer -")), "bad key")
        optional = "max_tokens max_completion_tokens response_format tools tool_choice stream"
        _fields(body, "model messages", optional)
        _require(not body.get("stream"), "this server does not stream")
        _require(not {"max_tokens", "max_completion_tokens"} <= set(body), "one limit, not both")
        sent, system, schema = list(body["messages"]), "", None
        if sent[0]["role"] == "system":
            system = _filled(sent.pop(0)["content"])
        if "response_format" in body:
            _fields(body["response_format"], "type json_schema")
            _require(body["response_format"]["type"] == "json_schema", "unknown response_format")
            named = body["response_format"]["json_schema"]
            _fields(named, "name schema strict")
            _require(_NAME.fullmatch(named["name"]), "a schema needs a name")
            check_strict_schema(schema := named["schema"])
        _require(body.get("tools") != [], "tools must not be empty")
        tools = [self._tool(tool) for tool in body.get("tools", ())]
        limit = body.get("max_tokens", body.get("max_completion_tokens"))
        return Asked(system, [self._message(message) for message in sent], tools, schema, limit)

    def _tool(self, tool):
        _fields(tool, "type function")
        _require(tool["type"] == "function", "unknown type of tool")
        _fields(tool["function"], "name parameters", "description strict")
        if tool["function"].get("strict"):
            check_strict_schema(tool["function"]["parameters"])
        return _tool_name(tool["function"]["name"], tool["function"]["parameters"])

    def _message(self, message):
        if message["role"] == "tool":
            _fields(message, "role content tool_call_id")
            return Message("tool", _filled(message["content"]), answers=message["tool_call_id"])
        _require(message["role"] in ("user", "assistant"), "unknown or misplaced role")
        if message["role"] == "user" or "tool_calls" not in message:
            _fields(message, "role content")
            return Message(message["role"], _filled(message["content"]))
        _fields(message, "role tool_calls", "content reasoning_content reasoning_details")
        _require(message["tool_calls"], "tool_calls must not be empty")
        calls = tuple(map(self._call, message["tool_calls"]))
        return Message("assistant", message.get("content") or "", calls)

    def _call(self, made):
        _fields(made, "id type function", "extra_content")
        _fields(function := made["function"], "name arguments")
        # OpenAI takes any string, but Ollama, vLLM and llama.cpp parse it.
        _require(isinstance(json.loads(function["arguments"]), dict), "arguments are an object")
        return ToolCall(_filled(made["id"]), function["name"], function["arguments"])

    def write(self, said, serial, tokens_in, tokens_out):
        message = {"role": "assistant", "content": said.text, "refusal": None}
        if said.refused:
            message |= {"content": None, "refusal": "I cannot help with that."}
        if said.calls:
            message["content"] = None
            message["tool_calls"] = [
                {
                    "id": f"call_{serial}_{index}",
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                }
                for index, (name, arguments) in enumerate(said.calls)
            ]
        reason = "length" if said.truncated else "tool_calls" if said.calls else "stop"
        return {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 0,
            "model": _MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": tokens_in,
                "prompt_tokens_details": {"cached_tokens": tokens_in // 2},
                "completion_tokens": tokens_out,
                "total_tokens": tokens_in + tokens_out,
            },
        }


class _Responses(_OpenAI):
    """A reasoning model, for an account that may store nothing."""

    path = "/v1/responses"

    def read(self, body, headers):
        _fields(body, "model input max_output_tokens store", "instructions text tools include")
        _require(body["store"] is False, "nothing may be stored")
        _require(body["max_output_tokens"] >= 16, "the limit is at least 16")
        schema, messages = None, []
        if "text" in body:
            _fields(output := body["text"]["format"], "type name schema strict")
            check_strict_schema(schema := output["schema"])
        for tool in body.get("tools", ()):
            _fields(tool, "type name parameters strict", "description")
            _require(tool["strict"] is False, "a strict tool has no optional parameters")
        tools = [_tool_name(tool["name"], tool["parameters"]) for tool in body.get("tools", ())]
        for item in body["input"]:
            self._add(item, messages)
        kinds = [item.get("type") for item in body["input"]]
        named = any("id" in item for item in body["input"])
        _require(not named or "reasoning" in kinds, "an item with an id needs its reasoning")
        system = body.get("instructions", "")
        return Asked(system, messages, tools, schema, body["max_output_tokens"])

    def _add(self, item, messages):
        kind = item.get("type", "message")
        if kind == "reasoning":
            _fields(item, "type id summary encrypted_content")
        elif kind == "function_call":
            _fields(item, "type call_id name arguments", "id status")
            made = ToolCall(item["call_id"], item["name"], item["arguments"])
            said = messages.pop() if messages[-1].role == "assistant" else Message("assistant")
            messages.append(Message("assistant", said.text, (*said.calls, made)))
        elif kind == "function_call_output":
            _fields(item, "type call_id output")
            messages.append(Message("tool", item["output"], answers=item["call_id"]))
        else:
            _fields(item, "role content", "type id status phase")
            text = item["content"]
            text = text if isinstance(text, str) else "".join(part["text"] for part in text)
            messages.append(Message(item["role"], _filled(text)))

    def write(self, said, serial, tokens_in, tokens_out):
        part = {"type": "output_text", "text": said.text, "annotations": []}
        if said.refused:
            part = {"type": "refusal", "refusal": "I cannot help with that."}
        calls = [
            {
                "type": "function_call",
                "id": f"fc_{serial}_{index}",
                "call_id": f"call_{serial}_{index}",
                "name": name,
                "arguments": arguments,
                "status": "completed",
            }
            for index, (name, arguments) in enumerate(said.calls)
        ]
        message = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]}
        reasoning = {"type": "reasoning", "id": f"rs_{serial}", "summary": []}
        return {
            "id": f"resp_{serial}",
            "object": "response",
            "status": "incomplete" if said.truncated else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if said.truncated else None,
            "output": [reasoning, *(calls or [message])],
            "usage": {
                "input_tokens": tokens_in,
                "input_tokens_details": {"cached_tokens": tokens_in // 2},
                "output_tokens": tokens_out,
                "output_tokens_details": {"reasoning_tokens": tokens_out // 2},
                "total_tokens": tokens_in + tokens_out,
            },
        }


class _Anthropic:
    base = ""
    path = "/v1/messages"
    errors = {  # noqa: RUF012
        "overloaded": (529, "overloaded_error", "Overloaded"),
        "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "overflow": (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
        "unauthorized": (401, "authentication_error", "invalid x-api-key"),
    }
    _refused = frozenset(
        ("oneOf", "minLength", "maxLength", "maxItems", "minimum", "maximum", "uniqueItems")
    )

    def error(self, code, message):
        return {"type": "error", "error": {"type": code, "message": message}}

    def read(self, body, headers):
        _require(headers.get("anthropic-version") == "2023-06-01", "anthropic-version is required")
        _require("authorization" not in headers, "a key goes in x-api-key")
        _fields(body, "model max_tokens messages", "system output_config tools")
        system, schema = _filled(body["system"]) if "system" in body else "", None
        if "output_config" in body:
            _fields(body["output_config"], "format")
            _fields(output := body["output_config"]["format"], "type schema")
            _require(output["type"] == "json_schema", "unknown format")
            _check_schema(schema := output["schema"], self._refused)
        for tool in body.get("tools", ()):
            _fields(tool, "name input_schema", "description")
        tools = [_tool_name(tool["name"], tool["input_schema"]) for tool in body.get("tools", ())]
        roles = [turn["role"] for turn in body["messages"]]
        _require(all(a != b for a, b in itertools.pairwise(roles)), "roles must alternate")
        messages = [message for turn in body["messages"] for message in self._messages(turn)]
        return Asked(system, messages, tools, schema, body["max_tokens"])

    def _messages(self, turn):
        _fields(turn, "role content")
        _require(blocks := turn["content"], "content must not be empty")
        if turn["role"] == "user":
            return [self._from_user(block) for block in blocks]
        _require(turn["role"] == "assistant", "unknown role")
        text, calls = "", []
        for block in blocks:
            if block["type"] == "tool_use":
                _fields(block, "type id name input")
                _require(_NAME.fullmatch(block["id"]), "malformed id")
                _require(isinstance(block["input"], dict), "input must be an object")
                calls.append(ToolCall(block["id"], block["name"], _as_text(block["input"])))
            elif block["type"] == "thinking":
                _fields(block, "type thinking signature")
            else:
                text += self._text(block)
        return [Message("assistant", text, tuple(calls))]

    def _from_user(self, block):
        if block["type"] != "tool_result":
            return Message("user", self._text(block))
        _fields(block, "type tool_use_id content", "is_error")
        text, failed = _filled(block["content"]), block.get("is_error", False)
        return Message("tool", text, answers=block["tool_use_id"], failed=failed)

    def _text(self, block):
        _fields(block, "type text")
        _require(block["type"] == "text", "unknown type of block")
        return _filled(block["text"])

    def write(self, said, serial, tokens_in, tokens_out):
        content = [{"type": "text", "text": said.text}] if said.text else []
        for index, (name, arguments) in enumerate(said.calls):
            block = {"type": "tool_use", "id": f"toolu_{serial}_{index}", "name": name, "input": {}}
            with suppress(ValueError):
                if isinstance(parsed := json.loads(arguments), dict):
                    block["input"] = parsed
            content.append(block)
        reason = "max_tokens" if said.truncated else "tool_use" if said.calls else "end_turn"
        cached = tokens_in // 3
        return {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": _MODEL,
            "content": content,
            "stop_reason": "refusal" if said.refused else reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": tokens_in - 2 * cached,
                "cache_creation_input_tokens": cached,
                "cache_read_input_tokens": cached,
                "output_tokens": tokens_out,
            },
        }


_BY_NAME = {"openai": _OpenAI, "openai-responses": _Responses, "anthropic": _Anthropic}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):  # the client has gone away
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.answer(self.path, headers, content) if len(content) == length else None
        if raw is None:
            self.close_connection = True
            return
        self.send_response(raw.status)
        for name, value in ({"Content-Type": "application/json"} | raw.headers).items():
            self.send_header(name, value)
        if hasattr(chunks := raw.body, "__next__"):
            self.send_header("Connection", "close")
        else:
            chunks = [raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()]
            self.send_header("Content-Length", str(len(chunks[0])))
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    def log_message(self, *_):
        """Keeps requests out of the test's output."""


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True  # a script may still be blocked when its test ends
    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.connections = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self):
        while not self._stopping:
            self.handle_request()

    def stop(self):
        self._stopping = True
        # Wakes the thread at once, where `serve_forever` would poll.
        socket.create_connection(self.server_address).close()
        self._thread.join()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class ScriptedModel:
    def __init__(self, provider, script):
        self.provider = provider
        self.script = script
        self.requests = []
        self.most_at_once = 0
        self.extra_fields = set()
        """Fields of a request that this model takes, though not every model does."""
        self._protocol = _BY_NAME[provider]()
        self._routes = {self._protocol.path: self._protocol}
        self._lock = threading.Lock()
        self._at_once = 0
        self._faults = []

    def __enter__(self):
        self._server = _Server(self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        base_url = self.url + self._protocol.base
        self.settings = {"provider": self.provider, "base_url": base_url, "name": _MODEL}
        return self

    def __exit__(self, *_):
        self._server.stop()
        if self._faults:  # even over the test's own failure, which it probably caused
            raise self._faults[0]

    def serve(self, path, provider):
        """Add a route. The path includes any query."""
        self._routes[path] = _BY_NAME[provider]()

    def _answer(self, path, headers, content):
        try:
            asked = self._read(path, headers, content)
        except (_ViolationError, ValueError, LookupError, TypeError, AttributeError) as error:
            self._faults.append(AssertionError(f"{self.provider} would refuse this: {error!r}"))
            return Raw(400, self._protocol.error("invalid_request_error", str(error)))
        with self._lock:
            self.requests.append(asked)
            serial = len(self.requests)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            return self._write(self.script(asked), asked, serial)
        except BaseException as error:  # pytest's own failures are not Exceptions
            self._faults.append(error)
            return Raw(400, self._protocol.error("invalid_request_error", "the script failed"))
        finally:
            with self._lock:
                self._at_once -= 1

    def _read(self, path, headers, content):
        _require(path in self._routes, f"no route {path}")
        _require(headers.get("content-type") == "application/json", "the body must be JSON")
        body = json.loads(content.decode())
        _as_text(body).encode()  # refuses a lone surrogate
        common = {name: value for name, value in body.items() if name not in self.extra_fields}
        asked = self._routes[path].read(common, headers)
        _require(body["model"] == _MODEL, "no such model")
        _check_conversation(asked)
        asked.path, asked.body, asked.headers = path, body, headers
        return asked

    def _write(self, reply, asked, serial):
        if isinstance(reply, Raw):
            return reply
        if isinstance(reply, _Failure):
            if reply.kind == "hang_up":
                return None
            status, code, message = self._protocol.errors[reply.kind]
            headers = {"Retry-After": "1"} if reply.kind == "rate_limit" else {}
            return Raw(status, self._protocol.error(code, message), headers)
        assert isinstance(reply, _Said), "a script returns say(), call() or fail()"
        earlier = "".join(made.arguments for message in asked.messages for made in message.calls)
        tokens_out = len(reply.text + "".join(map("".join, reply.calls))) // 4 + 1
        estimate = len(asked.text + earlier) // 4 + tokens_out
        asked.tokens = estimate if reply.tokens is None else reply.tokens
        tokens_out = min(tokens_out, asked.tokens)
        protocol = self._routes[asked.path]
        return Raw(200, protocol.write(reply, serial, asked.tokens - tokens_out, tokens_out))
