"""The regions of a table, and the other words for them."""

from collections.abc import Iterable, Mapping, Sequence

from reachbot_domains.orders.settings import fold

MAX_REGIONS = 200
_COMPASS = (
    ("east", "eastern", "华东", "东区", "东部"),
    ("west", "western", "华西", "西区", "西部"),
    ("north", "northern", "华北", "北区", "北部", "北方"),
    ("south", "southern", "华南", "南区", "南部", "南方"),
    ("central", "华中", "中区", "中部"),
    ("northeast", "north east", "东北"),
    ("northwest", "north west", "西北"),
    ("southeast", "south east", "东南"),
    ("southwest", "south west", "西南"),
)


class Regions:
    def __init__(self, found: Iterable[str | None], aliases: Mapping[str, Sequence[str]]) -> None:
        spellings = sorted((name.strip() for name in found if name and name.strip()), reverse=True)
        # A region's own name outranks an alias, and an alias outranks the compass.
        self._names = {fold(name): name for name in [*spellings, *aliases]}
        self.words: dict[str, list[str]] = {name: [] for name in sorted(self._names.values())}
        compass = {name: words for name in self.words for words in _COMPASS if fold(name) in words}
        for name, words in [*aliases.items(), *compass.items()]:
            for word in words:
                if fold(word) not in self._names:
                    self._names[fold(word)] = name
                    self.words.setdefault(name, []).append(word)

    def name(self, word: str) -> str:
        """As the table spells it. An unknown word stays, as the region may be newer than the bot's start."""
        return self._names.get(fold(word), word)
