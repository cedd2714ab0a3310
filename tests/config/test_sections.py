from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, SecretStr

from reachbot._config.fields import ConfigPath
from reachbot._config.models import Models
from reachbot._config.problems import ConfigError
from reachbot._config.schema import Config
from reachbot._config.sections import parse_section
from reachbot._observe.secrets import scrub


class Key(BaseModel):
    type: Literal["key"]
    key: SecretStr


class Anonymous(BaseModel):
    type: Literal["none"]


class Outsiders(BaseModel):
    app_id: str = ""
    folder: ConfigPath | None = None
    logins: list[Annotated[Key | Anonymous, Field(discriminator="type")]] = []


def problems(model, raw):
    with pytest.raises(ConfigError) as caught:
        parse_section(model, raw, ("x",), {})
    return {problem.path[1:]: problem.message for problem in caught.value.problems}


def test_an_outsiders_model_is_as_lenient_as_the_cores(tmp_path):
    raw = {"app_id": 1000002, "folder": "mail", "logins": None}
    parsed = parse_section(Outsiders, raw, (), {"folder": tmp_path})
    assert (parsed.app_id, parsed.folder, parsed.logins) == ("1000002", tmp_path / "mail", [])
    assert raw == {"app_id": 1000002, "folder": "mail", "logins": None}


def test_a_keyword_is_read_in_any_case_and_a_language_with_its_country():
    tenants = {"a": {"language": "zh-CN"}, "b": {"language": "en_US", "tools": [{"name": "t", "action": "Query"}]}}
    config = parse_section(Config, {"logging": {"level": "INFO", "format": "ＪＳＯＮ"}, "tenants": tenants}, (), {})
    assert (config.logging.level, config.logging.format, config.tenants["b"].tools[0].action) == (
        "info",
        "json",
        "query",
    )
    assert [tenant.language for tenant in config.tenants.values()] == ["zh", "en"]
    assert problems(Config, {"tenants": {"a": {"language": "FR"}}}) == {
        ("tenants", "a", "language"): "expected 'en' or 'zh'"
    }


def test_unknown_keys_are_errors_at_any_depth_though_the_model_would_ignore_them():
    assert problems(Outsiders, {"appid": "1", "logins": [{"type": "key", "key": None, "kye": "k"}, {"type": "k"}]}) == {
        ("appid",): "unknown key; did you mean app_id?",
        ("logins", 0, "key"): "this has no value: give it one, or remove it",
        ("logins", 0, "kye"): "unknown key; did you mean key?",
        ("logins", 1): "'type' must be one of 'key', 'none'",
    }


def test_secrets_are_hidden_at_any_depth():
    parse_section(Outsiders, {"logins": [{"type": "key", "key": "nested-key-1"}]}, (), {})
    assert scrub("nested-key-1") == "[hidden]"


MAIN = {"base_url": "https://api.deepseek.com/v1", "api_key": "sk-of-main\n", "name": "big", "extra_body": {"a": 1}}


def test_light_inherits_from_main():
    models = Models.model_validate({"main": MAIN, "light": {"name": "small"}})
    assert models.light == models.main.model_copy(update={"name": "small"})
    assert (models.light.api_key.get_secret_value(), models.fallback) == ("sk-of-main", None)


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://ours.openai.azure.com/openai/v1/", "azure"),
        ("https://dashscope.aliyuncs.com/compatible-mode/v1", "qwen"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("http://localhost:11434/v1", "ollama"),
        ("http://api.deepseek.com/v1", "deepseek"),
        ("https://api.deepseek.com.example.com/v1", "generic"),
    ],
)
def test_another_host_gets_its_own_provider_and_never_mains_key(url, provider):
    fallback = Models.model_validate({"main": MAIN, "fallback": {"base_url": url}}).fallback
    assert (fallback.api_key, fallback.provider, fallback.extra_body, fallback.name) == (None, provider, {}, "big")


@pytest.mark.parametrize("url", ["example.com", "https://…/v1", "http://a:b@example.com", "http://m:x", "http://m?v=1"])
def test_a_bad_url_of_main_is_not_repeated_for_its_heirs(url):
    raw = {"main": MAIN | {"base_url": url}, "light": {"name": "small"}}
    assert list(problems(Models, raw)) == [("main", "base_url")]
