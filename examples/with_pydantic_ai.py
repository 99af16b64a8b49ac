"""The same tools in Pydantic AI, under asyncio: pip install 'pydantic-ai-slim[openai]'.

It needs MODEL_URL and MODEL, as tool_loop.py does.
"""

import asyncio
import os
import sys
from typing import Any

from pydantic_ai import Agent, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import memhost


def adapted(tool: memhost.Tool) -> Tool:
    async def call(**arguments: Any) -> str:
        return (await tool.call(arguments)).text

    return Tool.from_schema(call, tool.name, tool.description, tool.parameters)


async def main(task: str) -> None:
    provider = OpenAIProvider(os.environ["MODEL_URL"], os.environ.get("MODEL_KEY", "none"))
    async with memhost.open_host() as host:
        client = host.client("default", worker_id="assistant")
        agent = Agent(
            OpenAIChatModel(os.environ["MODEL"], provider=provider),
            instructions=(await client.context(task)).text,
            tools=[adapted(tool) for tool in (await client.tools()).only("Memory")],
            model_settings={"max_tokens": 1000},
        )
        answer = (await agent.run(task)).output
        await client.record_interaction(task, answer)
        print(answer)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
