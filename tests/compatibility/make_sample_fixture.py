"""Leaves cards with previews open in the sample company: `python -m tests.compatibility.make_sample_fixture`.

Like `make_fixture`, it is run once for each format, on the release itself.
"""

import asyncio
import json
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from reachbot._cli.sample import write_sample
from reachbot._store.protocol import FORMAT_VERSION
from reachbot._store.sqlite.store import SqliteTenant
from reachbot._types.digest import digest
from tests.compatibility.make_fixture import commit_for_a_century
from tests.harness import TOKEN, running_bot
from tests.plans.stockroom import propose, upload


def wherever(folder):
    """A card is tied to its tool's settings, absolute paths included, and the fixture is opened in another folder."""

    def without_folder(*parts):
        return digest(*json.loads(json.dumps(parts, default=str).replace(str(folder), "")))

    return patch("reachbot._tools.instances.digest", without_folder)


async def fill(folder):
    config = write_sample(folder).read_text()
    config = config.replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}, approvals: true}}")
    async with running_bot(folder, config.partition("    schedules:")[0]) as bot:
        cards = {
            "cancel": (await bot.say("alice", "cancel SO-2025-00001")).confirmation,
            "refund": (await bot.say("wang", "给 SO-2025-00002 退款 20 元")).confirmation,
            "stale": (await bot.say("erin", "refund 550 on SO-2025-00004")).confirmation,
            "report": (await bot.say("frank", "send last week's sales report to Bob")).confirmation,
        }
        await bot.do("alice", "refund 550 on SO-2025-00004")
        cards["approval"] = (await bot.heard("carol", "Approval needed"))["confirmation"]["id"]
        await bot.say("bob", "list the delivered orders")
        await bot.do("erin", "tell me when SO-2025-00001 ships")
        await bot.do("erin", "cancel SO-2025-00479")
        listing = await upload(bot, "orders.csv", b"order\nSO-2025-00477\nSO-2025-00478\n", "erin")
        await bot.say("erin", "", files=[listing], conversation="file")
        plan = await propose(bot, "refund SO-2025-00003 5, SO-2025-00005 6", conversation="plan")
        cards["plan"] = plan.confirmation
    return {"made_at": time.time(), **cards}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, patch.object(SqliteTenant, "commit", commit_for_a_century), wherever(scratch):
        (Path(scratch) / "known.json").write_text(json.dumps(asyncio.run(fill(Path(scratch)))))
        with tarfile.open(Path(__file__).parent / f"format-{FORMAT_VERSION}-sample.tar.gz", "w:gz") as archive:
            for file in sorted(Path(scratch).iterdir()):
                if file.name not in (".reach", "reach.key"):
                    archive.add(file, file.name)
