"""Finding the sentences in which a person says how they want things."""

import re

_READ = 2000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_PREFERENCE = re.compile(
    r"\b(?:i(?:'d| would| really| much)? prefer|i (?:really )?(?:like|usually|only|always|never)|from now on"
    r"|in (?:the )?future|call me|my name is|by default)\b|^(?:please )?(?:always|never(?! ?mind))\b"
    r"|(?:^|[，,\s我])(?:以后|今后)|我(?:更|比较|不)?(?:喜欢|习惯|偏好|只|一般|通常|总是)|叫我|默认|一律",
    re.IGNORECASE,
)


def stated_preferences(text: str) -> list[str]:
    sentences = (" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text[:_READ]))
    return [each for each in sentences if _PREFERENCE.search(each) and not each.endswith(("?", "？"))]
