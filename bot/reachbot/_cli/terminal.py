"""Chat in a terminal. Typing a button's word is the click."""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import typer

from reachbot._calls.replies.inbox import InboxMessage
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.cards import EDIT
from reachbot._cli.common import CommandError, person_of, printable
from reachbot._runtime.looping import cancel
from reachbot._turn.assistant import Assistant
from reachbot._turn.client import InboxClient
from reachbot._types.messages import Card
from reachbot._types.origin import TERMINAL
from reachbot._types.phrases import phrase_book

_QUIT = {"exit", "quit", "/exit", "/quit", "退出"}


class Terminal:
    def __init__(self, assistant: Callable[[], Assistant], user: str, downloads: Path) -> None:
        self._assistant = assistant
        self._user = user
        self._downloads = downloads
        self._cursors: dict[str, int] = {}
        self._live: dict[str, Card] = {}
        self._showing = asyncio.Lock()
        self._shown = 0
        self._prompt = ""
        self._interactive = sys.stdin.isatty()

    @property
    def client(self) -> InboxClient:
        return InboxClient(self._assistant(), TERMINAL, self._user)

    async def converse(self) -> None:
        with _line_editing() if self._interactive else nullcontext():
            await self._converse()

    async def _converse(self) -> None:
        await self.sit_down()
        follower = asyncio.create_task(self._follow())
        try:
            while (line := await self._read()) is not None and line.lower() not in _QUIT:
                if line.partition(" ")[0] == "/as":
                    await cancel([follower])
                    await self._become(line.removeprefix("/as").strip() or self._user)
                    follower = asyncio.create_task(self._follow())
                elif line:
                    await self.enter(line)
            if not self._interactive:
                await self.await_tasks()
        finally:
            await cancel([follower])

    async def sit_down(self, *, quietly: bool = False) -> None:
        """Show the cards that still wait for an answer and, to someone who is back, what came meanwhile."""
        seen = self._cursors.get(self._user)
        letters, self._cursors[self._user] = await self.client.inbox.read(0, latest=True)
        for place, letter in letters:
            if seen is not None and place > seen and not letter.card:
                await self._show(letter)
        cards = {letter.card.id: letter for _, letter in letters if letter.card}
        self._live.clear()
        for letter in cards.values():
            if not quietly and (letter.expires or 0) > self._assistant().clock():
                await self._show(letter)

    async def enter(self, line: str) -> None:
        client = self.client
        if (pressed := self._pressed(line)) and not pressed[1].startswith(EDIT):
            (card, value), shown = pressed, self._shown
            clicked = await client.click(value)
            self._live.pop(card.id, None)
            outcome = await client.outcome(card.id, clicked) if clicked.status == "accepted" else None
            await self.show_new()
            if self._shown == shown:
                show_markdown(outcome.letters[-1].text if outcome else clicked.notice)
        else:
            await client.result(await client.send(line))
            await self.show_new()

    async def await_tasks(self) -> None:
        """Piped input ends at once, and its background tasks should still be seen through."""
        assistant = self._assistant()
        for call in await lifecycle.personal(assistant, self._user, "open"):
            if call.request.origin.channel == TERMINAL:
                await self.client.settled(call.id, background_too=True)
        await self.show_new()

    async def show_new(self) -> None:
        async with self._showing:
            letters, self._cursors[self._user] = await self.client.inbox.read(self._cursors[self._user])
            with _above(self._prompt) if letters and self._prompt else nullcontext():
                for _, letter in letters:
                    await self._show(letter)

    def _pressed(self, line: str) -> tuple[Card, str] | None:
        if not self._live:
            return None
        card, book = list(self._live.values())[-1], phrase_book("cards")
        for button in card.buttons:
            wordings = next(entry for entry in book.values() if button.label in entry.values())
            if line.casefold().rstrip(".。!") in map(str.casefold, wordings.values()):
                return card, button.value
        return None

    async def _become(self, user: str) -> None:
        try:
            person = person_of(self._assistant(), user)
        except CommandError as error:
            typer.echo(str(error))
            return
        self._user = user
        typer.echo(f"You are now {person.name} ({', '.join(sorted(person.roles))}).\n")
        await self.sit_down()

    async def _show(self, letter: InboxMessage) -> None:
        card = letter.card
        if card and letter.redraw:
            self._live.pop(card.id, None)
            return
        self._shown += 1
        if words := Reply(body=(letter.text,), card=card).words:
            show_markdown(words)
        if card and letter.expires:
            self._live[card.id] = card
            labels = [button.label for button in card.buttons]
            typer.secho("  ".join(f"[ {label} ]" for label in labels), bold=True, nl=False)
            typer.echo(f"  ← {' / '.join(map(str.lower, labels))}\n")
        elif card:
            typer.echo("".join(f"  {n}. {printable(button.label)}\n" for n, button in enumerate(card.buttons, 1)))
        for attachment in letter.files:
            if file := await self.client.inbox.file(attachment.id):
                path = self._downloads / f"{attachment.id[:6]}-{Path(file.name).name}"
                await asyncio.to_thread(_save, path, file.content)
                typer.echo(f"→ {printable(str(path))}\n")

    async def _follow(self) -> None:
        if not self._interactive:
            return
        async with self._assistant().store.watch(self.client.inbox.topic) as changed:
            while await changed.wait():
                changed.clear()
                await self.show_new()

    async def _read(self) -> str | None:
        """In a daemon thread, as a thread of the loop's own would block the exit until a key is pressed."""
        loop = asyncio.get_running_loop()
        line: asyncio.Future[str | None] = loop.create_future()
        prompt = f"{self._user}> "

        def read() -> None:
            text: str | None = None
            with suppress(EOFError):
                text = input(prompt if self._interactive else "").lstrip("\ufeff").strip()
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(lambda: None if line.done() else line.set_result(text))

        threading.Thread(target=read, daemon=True).start()
        self._prompt = prompt if self._interactive else ""
        text = await line
        self._prompt = ""
        if text and not self._interactive:
            typer.echo(prompt + printable(text.encode(errors="replace").decode()))
        return text


@contextmanager
def _line_editing() -> Iterator[None]:
    """Arrow keys, history, and a backspace that erases the whole of a Chinese character."""
    import termios

    with suppress(ImportError):
        import readline  # noqa: F401
    modes = termios.tcgetattr(sys.stdin)
    try:
        yield
    finally:
        # After Ctrl-C the reading thread is still inside readline, with the echo off.
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, modes)
        typer.echo()


@contextmanager
def _above(prompt: str) -> Iterator[None]:
    """What arrives while the person is typing goes above their line."""
    typer.echo("\r\x1b[K", nl=False)
    yield
    readline = sys.modules.get("readline")
    typer.echo(prompt + (readline.get_line_buffer() if readline else ""), nl=False)


def show_markdown(text: str) -> None:
    """Drawn in a terminal, and left as it is in a pipe."""
    text = printable(text)
    if not sys.stdout.isatty():
        typer.echo(text + "\n")
        return
    from markdown_it import MarkdownIt
    from rich.console import Console
    from rich.markdown import Markdown

    drawn = Markdown("", hyperlinks=False)
    drawn.parsed = MarkdownIt("js-default").parse(text)
    for token in (child for block in drawn.parsed for child in block.children or ()):
        if token.type == "softbreak":
            token.type = "hardbreak"
        elif token.markup == "autolink":
            token.type = "text"  # Or its address is drawn twice.
    Console().print(drawn, "")


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
