"""slack-bolt and openai-agents, with its SQLite sessions."""

import asyncio
from functools import cache

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool, set_tracing_disabled

from benchmarks.speed.peers.bolt import openai_client, serve_slack
from benchmarks.speed.peers.common import DATABASE, INSTRUCTIONS, MODEL
from benchmarks.speed.tools import TOOLS


@cache
def session(conversation):
    """Kept, since a new one opens its connections again."""
    return SQLiteSession(conversation, DATABASE)


async def main():
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(MODEL, openai_client())
    agent = Agent("assistant", instructions=INSTRUCTIONS, model=model, tools=[function_tool(tool) for tool in TOOLS])

    async def answer(conversation, text):
        return (await Runner.run(agent, text, session=session(conversation))).final_output

    await serve_slack(answer)


asyncio.run(main())
