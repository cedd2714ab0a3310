"""Speech to text, by an OpenAI-compatible `/audio/transcriptions`."""

import asyncio
import re
import wave
from io import BytesIO
from pathlib import PurePath

from reachbot._model.completion import ModelError
from reachbot._model.connection import ModelConnection, parsed_body, response_error
from reachbot._types.messages import File

_FORMATS = {
    rb"OggS": "ogg",
    rb"RIFF....WAVE": "wav",
    rb"fLaC": "flac",
    rb"\x1aE\xdf\xa3": "webm",
    rb"....ftyp": "m4a",
    rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]": "mp3",
    rb"#!AMR": "amr",
}


class Transcriber(ModelConnection):
    """Turns a voice message into text."""

    async def transcribe(self, file: File) -> str:
        """Empty if no speech was heard. Raises `ModelError`."""
        transport, service = await self._opened(), self._service
        try:
            async with asyncio.timeout(service.timeout):
                response = await transport.transcribe(service.name, _named_for_its_format(file))
        except TimeoutError:
            raise ModelError("timeout", f"no answer within {service.timeout:g} s") from None
        match response.status, (answer := parsed_body(response.body)):
            case 200, {"text": str(text)}:
                return text.encode(errors="replace").decode().strip()
            case 200, _:
                raise ModelError("nonsense", "the answer is not a transcription: check base_url")
        raise response_error(response, answer)

    async def check(self) -> list[str]:
        """What is wrong, if anything. It sends a second of silence."""
        with wave.open(silence := BytesIO(), "wb") as recording:
            recording.setparams((1, 2, 16000, 0, "NONE", ""))
            recording.writeframes(bytes(32000))
        try:
            await self.transcribe(File(name="silence.wav", media_type="audio/wav", content=silence.getvalue()))
        except ModelError as error:
            return [str(error)]
        return []


def _named_for_its_format(file: File) -> File:
    """Providers go by the suffix, and platforms give none, or one such as .opus that providers do not know."""
    found = (suffix for start, suffix in _FORMATS.items() if re.match(start, file.content, re.DOTALL))
    suffix = next(found, re.sub(r"[^a-z0-9]", "", PurePath(file.name).suffix.lower())[:5] or "mp3")
    return File(name=f"voice.{suffix}", media_type=f"audio/{suffix}", content=file.content)
