"""`reach demo`."""

import socket
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from reachbot._cli.common import assistant_of, opened, person_of, run
from reachbot._cli.sample import write_sample
from reachbot._cli.terminal import Terminal
from reachbot._runtime.serving import serving

app = typer.Typer()

_WELCOME = """\
Agent-Reach, with a sample company whose people and orders are made up. You are {name}. Try:

  where is SO-2025-00003?          上个月华东的销售额
  cancel SO-2025-00001             refund 600 on SO-2025-00004   (then `/as carol` to approve it)
  refund 1200 on SO-2025-00004     then `/as erin`: Bob approves for me until Friday
  send last week's sales report to Bob
  pending orders                   then: as Excel, chart it, cancel these, undo
  tell me when SO-2025-00002 ships what did I do today?
  top 5 customers this quarter     then: by product, only the top 3, as Excel
  各类别销售额占比                 what can I ask?   (`/as grace` sees only her own customers)

`help` lists more, and `exit` ends the demo. The web chat and the console, as any of its people:

  {url}/chat/{tenant}
"""


@app.command()
def demo(user: Annotated[str, typer.Option("--as", help="One of the sample people.")] = "alice") -> None:
    """Try a sample company, with no key, network or server to set up."""
    with TemporaryDirectory(prefix="reach-demo-") as folder, socket.socket() as reserved:
        # Sign-in links take their port from the config, so a free one is found first.
        reserved.bind(("127.0.0.1", 0))
        config = write_sample(Path(folder))
        config.write_bytes(config.read_bytes().replace(b"port: 8080", b"port: %d" % reserved.getsockname()[1]))
        run(_demo(config, user, reserved))


async def _demo(config: Path, user: str, reserved: socket.socket) -> None:
    async with opened(config, demo=True) as runtime:
        assistant = assistant_of(runtime, None)
        name = person_of(assistant, user).name
        reserved.close()
        async with serving(runtime) as url:
            typer.echo(_WELCOME.format(name=name, url=url, tenant=assistant.name))
            await Terminal(lambda: assistant_of(runtime, None), user, config.parent / "downloads").converse()
