"""slack-bolt and LangGraph's agent, with SQLite checkpoints written once a turn, its cheapest durable mode."""

import asyncio

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.speed.peers.bolt import http_client, model_options, serve_slack
from benchmarks.speed.peers.common import DATABASE, INSTRUCTIONS, MODEL
from benchmarks.speed.tools import TOOLS


async def main():
    model = ChatOpenAI(model=MODEL, **model_options(), http_async_client=http_client())
    async with AsyncSqliteSaver.from_conn_string(DATABASE) as checkpointer:
        agent = create_agent(model, TOOLS, system_prompt=INSTRUCTIONS, checkpointer=checkpointer)

        async def answer(conversation, text):
            thread = {"configurable": {"thread_id": conversation}}
            state = await agent.ainvoke({"messages": [{"role": "user", "content": text}]}, thread, durability="exit")
            return state["messages"][-1].content

        await serve_slack(answer)


asyncio.run(main())
