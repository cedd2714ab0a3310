"""The arguments that a model adds to a call for the loop, and no tool sees. Models write their values in any type."""

CONFIDENCE = "intent_confidence"
SUSPICIOUS = "intent_suspicious"
CONTINUES = "intent_continues"
PAGE = "result_page"
RESERVED = (CONFIDENCE, SUSPICIOUS, CONTINUES, PAGE)


def is_set(flag: object) -> bool:
    return str(flag).lower() == "true"


def confidence_of(stated: object, unstated: float) -> float:
    """A call that states none is judged on the evidence alone. One that states nonsense is not trusted."""
    if stated is None:
        return unstated
    try:
        number = float(str(stated))
    except ValueError:
        return 0.0
    return number if 0 <= number <= 1 else number / 100 if 1 < number <= 100 else 0.0


def page_of(stated: object) -> int:
    digits = str(stated).removesuffix(".0")
    return max(int(digits), 1) if digits.isdecimal() and len(digits) < 10 else 1
