"""In a request about one thing, the words that no cue marks: a name in small letters, or a second verb."""

from collections.abc import Iterator
from dataclasses import replace

from reachbot._intent import cues
from reachbot._intent.catalog import ToolCatalog
from reachbot._intent.extraction import ExtractedArguments
from reachbot._intent.free_text import Span, strange_runs
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.words import CHATTER, EVERYDAY, split, stem, unexplained, vocabulary
from reachbot._types.language_packs import pattern, words

DOING = words("words.doing")
HARMLESS = (CHATTER | cues.POINTING_WORDS | cues.FOLLOW_UP_WORDS) - DOING
_CHARACTERS_OF_A_NAME = 4


def stray_words(
    catalog: ToolCatalog, profile: ToolProfile, parsed: ParsedMessage, extracted: ExtractedArguments, clause: Span
) -> Iterator[tuple[Span, bool]]:
    """Each span in one clause, and whether it orders something."""
    first, last = clause
    # Another tool's choice, such as "email", may be a verb here. An unused name is only words too.
    unused = [m for m in extracted.leftover if m.type in catalog.finder.choice_types or m.unit == "name"]
    plain = replace(parsed, mentions=tuple(m for m in parsed.mentions if m not in unused)).plain
    if "¤" not in plain[first:last]:
        return
    # What follows the thing in "has A left the depot" is the question itself.
    if not profile.spec.writes and (subject := pattern("cues.value_as_subject").search(plain[first:last])):
        last = first + subject.end()
    own = frozenset(word for word in vocabulary([parsed.words]).union(parsed.words) if stem(word) in profile.stems)
    for found in pattern("cues.unjoined_request").finditer(plain, first, last):
        if unexplained(split(cues.last_group(found)), HARMLESS, profile.verbs, profile.labels, own - DOING):
            yield (found.start(found.lastindex or 0), len(parsed.text[:last].rstrip(" ,.;!?。"))), True
    rest = parsed.without(*extracted.used).plain[first:last]
    for start, end in strange_runs(rest, HARMLESS, DOING, EVERYDAY, own, profile.description_words):
        start, end = first + start, first + end
        if _stands_apart(catalog, profile, plain[first:start], plain[start:end], plain[end:last]):
            yield (start, end), False


def _stands_apart(catalog: ToolCatalog, profile: ToolProfile, before: str, run: str, after: str) -> bool:
    """One unknown word within a sentence is only wording. Several are not, nor is one that is stuck on the request."""
    if len(split(run)) >= (2 if run.isascii() else _CHARACTERS_OF_A_NAME):
        return True
    if before.rstrip().endswith("¤") and not split(after):
        return True
    following, value, _ = after.partition("¤")
    if not split(before):
        return run.isascii() and not profile.verbs.isdisjoint(split(following)[:1])
    names_its_owner = value and not unexplained(split(following), catalog.noun_words, frozenset("s"))
    return bool(names_its_owner) and run.isascii() and not profile.verbs.isdisjoint(split(before))
