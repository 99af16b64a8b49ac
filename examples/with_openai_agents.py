"""Memory in the OpenAI Agents SDK, with strict schemas: pip install openai-agents.

It needs MODEL_URL and MODEL, as tool_loop.py does.
"""

import asyncio
import os
import sys

from agents import Agent, FunctionTool, ModelSettings, OpenAIChatCompletionsModel, RunConfig, Runner
from openai import AsyncOpenAI

import memhost


def adapted(tool: memhost.Tool) -> FunctionTool:
    async def call(_context: object, arguments: str) -> str:
        return (await tool.call(arguments)).text

    return FunctionTool(tool.name, tool.description, tool.strict_parameters, call)


async def main(task: str) -> None:
    api = AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key=os.environ.get("MODEL_KEY", "none"))
    async with api, memhost.open_host() as host:
        client = host.client("default", worker_id="assistant")
        known = await client.context(task)
        agent = Agent(
            name="assistant",
            instructions=f"You share a memory with your team.\n{known.text}",
            model=OpenAIChatCompletionsModel(os.environ["MODEL"], api),
            model_settings=ModelSettings(max_tokens=1000),
            tools=[adapted(tool) for tool in (await client.tools()).only("Memory")],
        )
        # By default the SDK uploads a trace to OpenAI, which would hold what memory returned.
        result = await Runner.run(agent, task, run_config=RunConfig(tracing_disabled=True))
        await client.record_messages(result.to_input_list())
        print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
