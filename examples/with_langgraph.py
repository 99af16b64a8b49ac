"""Memory in a LangGraph agent: pip install langgraph langchain-openai.

It needs MODEL_URL and MODEL, as tool_loop.py does.
"""

import asyncio
import os
import sys
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import memhost


def adapted(tool: memhost.Tool) -> StructuredTool:
    async def call(**arguments: Any) -> str:
        result = await tool.call(arguments)
        if result.is_error:
            raise ToolException(result.text)
        return result.text

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.parameters,
        coroutine=call,
        handle_tool_error=True,
    )


async def main(task: str) -> None:
    model = ChatOpenAI(
        model=os.environ["MODEL"],
        base_url=os.environ["MODEL_URL"],
        api_key=os.environ.get("MODEL_KEY", "none"),
        max_tokens=1000,
    )
    async with memhost.open_host() as host:
        client = host.client("default", worker_id="assistant")
        tools = [adapted(tool) for tool in (await client.tools()).only("Memory")]

        async def think(state: MessagesState) -> MessagesState:
            return {"messages": [await model.bind_tools(tools).ainvoke(state["messages"])]}

        graph = StateGraph(MessagesState)
        graph.add_node("think", think)
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "think")
        graph.add_conditional_edges("think", tools_condition)
        graph.add_edge("tools", "think")

        known = await client.context(task)
        system = SystemMessage(f"You share a memory with your team.\n{known.text}")
        state = await graph.compile().ainvoke({"messages": [system, HumanMessage(task)]})
        await client.record_messages(state["messages"])
        print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
