"""A scripted model that streams its replies in the protocols of the three coding agents.

A script takes a `Request`, and returns the reply's text or a `Call`.
"""

import itertools
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    tool: str
    """The end of the tool's name, since each agent puts its own prefix before an MCP tool."""
    arguments: dict


@dataclass(frozen=True)
class Request:
    body: dict
    tools: list[str]
    results: list[str]
    """What the conversation's tool calls gave, oldest first."""

    @property
    def text(self):
        """Every string in the request, apart from the tools' descriptions."""
        return _text({key: value for key, value in self.body.items() if key != "tools"})

    def name_of(self, tool):
        names = [name for name in self.tools if name.endswith(tool)]
        assert len(names) == 1, f"{tool} is not offered once in {self.tools}"
        return names[0]


def _text(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return value if isinstance(value, str) else ""


class _Messages:
    """Anthropic's Messages API."""

    def read(self, body):
        blocks = [
            b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]
        ]
        searches = {block["id"] for block in blocks if block.get("name") == "ToolSearch"}
        results = [
            _text(block["content"])
            for block in blocks
            if block["type"] == "tool_result" and block["tool_use_id"] not in searches
        ]
        return Request(body, [tool["name"] for tool in body.get("tools", [])], results)

    def events(self, request, reply, number):
        if isinstance(reply, Call):
            # Claude Code offers an MCP tool only after one search for it.
            is_offered = any(name.endswith(reply.tool) for name in request.tools)
            search = {"query": reply.tool}
            if not is_offered and json.dumps(search) not in json.dumps(request.body["messages"]):
                reply = Call("ToolSearch", search)
            name = request.name_of(reply.tool)
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
        usage = {"input_tokens": 10, "output_tokens": 10}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.body["model"], "usage": usage}
        reason = "tool_use" if isinstance(reply, Call) else "end_turn"
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class _Responses:
    """OpenAI's Responses API. Codex's own models call a tool from a script."""

    def read(self, body):
        items = body["input"]
        spaces = [space for item in items for space in item.get("tools", [])]
        tools = [tool["name"] for space in spaces for tool in space.get("tools", [])]
        outputs = [item for item in items if item.get("type", "").endswith("_call_output")]
        return Request(body, tools, [_text(item["output"]) for item in outputs])

    def events(self, request, reply, number):
        if isinstance(reply, Call) and reply.tool.endswith("_agent"):  # these take no script
            item = {"type": "function_call", "call_id": f"call_{number}", "name": reply.tool}
            item |= {"namespace": "collaboration", "arguments": json.dumps(reply.arguments)}
        elif isinstance(reply, Call):
            call = f"tools.mcp__memhost__{reply.tool}({json.dumps(reply.arguments)})"
            # Without the first line, a slow call would be left running and reported later.
            script = f'// @exec: {{"yield_time_ms": 100000}}\ntext((await {call}).content[0].text);'
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "input": script}
            item["name"] = request.name_of("exec")
        else:
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": reply}]
        usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
        return [
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
        ]


class _GenerateContent:
    """Google's Gemini API."""

    def read(self, body):
        tools = [
            f["name"] for t in body.get("tools", []) for f in t.get("functionDeclarations", [])
        ]
        parts = [part for content in body["contents"] for part in content["parts"]]
        results = [
            _text(p["functionResponse"]["response"]) for p in parts if "functionResponse" in p
        ]
        return Request(body, tools, results)

    def events(self, request, reply, number):
        if isinstance(reply, Call):
            part = {"functionCall": {"name": request.name_of(reply.tool), "args": reply.arguments}}
        else:
            part = {"text": reply}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 10, "totalTokenCount": 20}
        return [{"candidates": [candidate], "usageMetadata": usage}]


_PROTOCOLS = {
    "/v1/messages": _Messages(),
    "/v1/responses": _Responses(),
    ":streamGenerateContent": _GenerateContent(),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        protocol = next((p for end, p in _PROTOCOLS.items() if path.endswith(end)), None)
        if not protocol:
            self.send_error(404)
            return
        try:
            events = self.server.answer(protocol, json.loads(body))
        except Exception as error:
            self.server.errors.append(error)
            self.send_error(400)  # which no agent retries
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.script = None
        self.requests, self.errors = [], []
        self._numbers = itertools.count(1)

    def answer(self, protocol, body):
        request = protocol.read(body)
        self.requests.append(request)
        reply = self.script(request) if self.script else "Done."
        return protocol.events(request, reply, next(self._numbers))


@contextmanager
def serving(listener):
    model = Model(listener)
    threading.Thread(target=model.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield model
    finally:
        model.shutdown()
