"""A model's tool call as a `TaskIntent`, without the arguments that it adds for the loop and no tool sees."""

from dataclasses import dataclass, replace

from reachbot._model.client import ModelCall
from reachbot._tools.registry import Registry
from reachbot._types.intent import TaskIntent

CONFIDENCE = "intent_confidence"
SUSPICIOUS = "intent_suspicious"
CONTINUES = "intent_continues"
FOR_EACH = "intent_for_each_row"
PAGE = "result_page"
_RESERVED = (CONFIDENCE, SUSPICIOUS, CONTINUES, FOR_EACH, PAGE)


@dataclass(frozen=True, slots=True)
class ModelIntent:
    intent: TaskIntent
    readable: bool
    """Its arguments were a JSON object."""
    suspicious: bool
    continues: bool
    """The model has more to do once this write has run."""
    for_each: bool
    """It is to be made for each row of the last list."""
    page: int


def intent_of(call: ModelCall, registry: Registry, threshold: float) -> ModelIntent:
    """Models write the values of the loop's own arguments in any type."""
    given, name = call.arguments or {}, registry.from_wire(call.name)
    params = {key: value for key, value in given.items() if key not in _RESERVED}
    confidence = _confidence(given.get(CONFIDENCE), threshold)
    known = registry[name].intent(params, confidence) if name in registry else TaskIntent(tool=name, params=params)
    flags = (str(given.get(flag)).lower() == "true" for flag in (SUSPICIOUS, CONTINUES, FOR_EACH))
    suspicious, continues, for_each = flags
    return ModelIntent(
        replace(known, confidence=confidence),
        call.arguments is not None,
        suspicious,
        continues,
        for_each,
        _page(given.get(PAGE)),
    )


def _confidence(stated: object, unstated: float) -> float:
    """A call that states none is judged on the evidence alone. One that states nonsense is not trusted."""
    if stated is None:
        return unstated
    try:
        number = float(str(stated))
    except ValueError:
        return 0.0
    return number if 0 <= number <= 1 else number / 100 if 1 < number <= 100 else 0.0


def _page(stated: object) -> int:
    digits = str(stated).removesuffix(".0")
    return max(int(digits), 1) if digits.isdecimal() and len(digits) < 10 else 1
