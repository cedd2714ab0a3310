import pytest

from reachbot import File
from reachbot._cli.check_models import model_checks
from reachbot._config.models import Models
from reachbot._model.client import ModelError
from tests.fakes.model import FakeModel, fail, garbage
from tests.harness import running_bot

VOICE = File(name="录音.opus", media_type="", content=b"OggS\0voice")


async def test_a_tenants_transcriber_hears_a_recording_and_is_checked(tmp_path):
    async with FakeModel(api_key="sk-voice-key") as model:
        config = f"tenants: {{acme: {{models: {{main: {model.settings()}, transcription: whisper-1}}}}}}"
        async with running_bot(tmp_path, config) as bot:
            transcriber = bot.assistant.models.transcriber
            model.hear(" 取消订单 SO-1\n", fail(503), garbage(), fail(404, "No such model."))
            assert await transcriber.transcribe(VOICE) == "取消订单 SO-1"
            for kind in ("unavailable", "nonsense"):
                with pytest.raises(ModelError) as caught:
                    await transcriber.transcribe(VOICE)
                assert caught.value.kind == kind

            model.say("OK")
            found = {path[-1]: await check for path, check in model_checks(bot.assistant).items()}
            assert found["main"] == []
            assert "No such model." in found["transcription"][0]
            assert await transcriber.check() == []

    assert model.recordings[0] == ("voice.ogg", VOICE.content)
    assert model.violations == []


def test_another_model_inherits_neither_sight_nor_a_key_for_another_host():
    main = {"base_url": "https://one.example.com/v1", "api_key": "key", "name": "big", "vision": True}
    speech = {"base_url": "https://two.example.com/v1", "name": "ears"}
    models = Models.model_validate({"main": main, "light": "small", "fallback": {}, "transcription": speech})
    assert (models.main.vision, models.light.vision, models.fallback.vision) == (True, False, True)
    assert models.transcription.api_key is None
