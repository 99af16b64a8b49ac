"""A plain tool loop over any OpenAI-compatible endpoint, with memory as its tools.

MODEL_URL=http://127.0.0.1:11434/v1 MODEL=qwen3:8b python examples/tool_loop.py "Which port?"
"""

import os
import sys
from typing import Any

import httpx
import trio

import memhost

STEPS = 8


async def complete(messages: list[Any], tools: memhost.Toolset) -> Any:
    key = os.environ.get("MODEL_KEY")
    request = {"model": os.environ["MODEL"], "max_tokens": 1000, "messages": messages}
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}) as http:
        url = f"{os.environ['MODEL_URL']}/chat/completions"
        reply = await http.post(url, json=request | {"tools": tools.for_openai()}, timeout=120)
    message = reply.raise_for_status().json()["choices"][0]["message"]
    return {name: message[name] for name in ("role", "content", "tool_calls") if message.get(name)}


async def agent(ctx: memhost.WorkerContext, task: str) -> str:
    assert ctx.workspace_client
    tools, known = await ctx.tools(), await ctx.workspace_client.context(task)
    messages: list[Any] = [
        {"role": "system", "content": f"You share a memory with your team.\n{known.text}"},
        {"role": "user", "content": task},
    ]
    for _ in range(STEPS):
        messages.append(reply := await complete(messages, tools))
        for call in reply.get("tool_calls", ()):
            result = await tools.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})
        if "tool_calls" not in reply:
            break
    await ctx.workspace_client.record_messages(messages)
    return str(reply.get("content", ""))


async def main(task: str) -> None:
    async with memhost.open_host() as host:
        print(await (await host.spawn(agent, task, workspace_id="default")).wait())


if __name__ == "__main__":
    trio.run(main, sys.argv[1])
