"""slack-bolt and pydantic-ai, with each run's new messages kept in SQLite, as its chat example does."""

import asyncio

import aiosqlite
from pydantic_ai import Agent, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.speed.peers.bolt import openai_client, serve_slack
from benchmarks.speed.peers.common import DATABASE, INSTRUCTIONS, MODEL
from benchmarks.speed.tools import TOOLS

SCHEMA = """PRAGMA journal_mode = WAL;
CREATE TABLE runs (conversation TEXT, messages BLOB);
CREATE INDEX runs_by_conversation ON runs (conversation);"""


async def main():
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=openai_client()))
    agent = Agent(model, instructions=INSTRUCTIONS, tools=TOOLS)
    async with aiosqlite.connect(DATABASE, isolation_level=None) as db:
        await db.executescript(SCHEMA)

        async def answer(conversation, text):
            sql = "SELECT messages FROM runs WHERE conversation = ? ORDER BY rowid"
            runs = await db.execute_fetchall(sql, [conversation])
            history = [message for (run,) in runs for message in ModelMessagesTypeAdapter.validate_json(run)]
            result = await agent.run(text, message_history=history)
            await db.execute_insert("INSERT INTO runs VALUES (?, ?)", [conversation, result.new_messages_json()])
            return result.output

        await serve_slack(answer)


asyncio.run(main())
