"""Tools that are the same tool of two instances of a domain, such as `orders.get` and `picks.get`.

No wording tells them apart, so they are learnt as one, and each person's message goes to the one that they may use.
"""

from collections.abc import Collection, Iterator, Sequence

from reachbot._intent.profiles import ToolProfile
from reachbot._intent.ranker import TrainingText


class Twins:
    """Tools are known by their places in the list that it is given."""

    def __init__(self, profiles: Sequence[ToolProfile]) -> None:
        self._names = [profile.name for profile in profiles]
        alike: dict[object, list[int]] = {}
        for number, profile in enumerate(profiles):
            needs = frozenset(slot.type for slot in profile.slots if slot.required)
            purpose = profile.spec.description or profile.name
            alike.setdefault((profile.name.rpartition(".")[2], profile.spec.action, purpose, needs), []).append(number)
        self._groups = [group for group in alike.values() if len(group) > 1]

    def without_repeats(self, training_texts: Sequence[TrainingText]) -> Iterator[TrainingText]:
        first = {number: group[0] for group in self._groups for number in group}
        taught_by: dict[tuple[int, str], int] = {}
        for training_text in training_texts:
            if (
                taught_by.setdefault(
                    (first.get(training_text.tool, training_text.tool), training_text.text), training_text.tool
                )
                == training_text.tool
            ):
                yield training_text

    def hidden(self, allowed: Collection[str]) -> frozenset[int]:
        """The twins that a person may not use. If that is all of them, one is left for the guard to refuse."""
        hidden: set[int] = set()
        for group in self._groups:
            hidden |= set(group) - {*([number for number in group if self._names[number] in allowed] or group[:1])}
        return frozenset(hidden)

    def share(self, scores: list[float], words: Collection[str], hidden: Collection[int]) -> None:
        """Give each group's score to the twin whose instance is named, or else to all that are left alike."""
        for group in self._groups:
            total, left = sum(scores[number] for number in group), [number for number in group if number not in hidden]
            meant = [number for number in left if self._names[number].partition(".")[0] in words] or left
            for number in group:
                scores[number] = total / len(meant) if number in meant else 0.0
