"""Text as people type it, made regular and cut into words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

# Each character maps to one character, so a position in folded text is the same position in what was typed.
_FOLDS = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("‐‑‒–—−‘’“”「」『』￥\u3000\xa0\t\rİ", '------\'\'""""""¥    I'),
}
_INVISIBLE = re.compile("[\x00-\x08\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff\ue000-\uf8ff]")
FIRST_MARK = 0xE000
"""Private-use characters from here on stand for the types of values."""
WORD = re.compile(r"[\u3400-\u9fff\ue000-\uf8ff]|[^\W_\u3400-\u9fff]+")
_ONLY_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = word_set("""
    a an the i im id me my we us our you u your it its is are s m d ll ve re be am do does to of for on in at about
    please pls plz kindly thanks thank thx ty cheers hi hey hello there ok okay so just can could would will may want
    wanna need like quick quickly now then well um oh sorry bot mate team asap and this that these those one
    请 请问 麻烦 帮 帮忙 帮我 给我 我 我们 咱们 你 您 你好 您好 想 要 需要 一下 下 的 了 吧 啊 呀 呢 吗 哈 哦
    嘛 啦 呗 把
    谢谢 多谢 谢 辛苦 好 那 那么 这 个 和 跟 与 及 还有 是 能 可以 嗨 在 现在
""")
"""Words that any request may hold without changing what is asked."""

COMMON = FILLERS | word_set("""
    or no not as by if up he she go was has had all any but how who why what when where which with from have they them
    him her his out off per via too yet get got let see say did don t than been were some more also only other same
    into over here give show tell send make know look check find something someone anything everything
    查 看 有 没 不 都 也 就 再 还 给 发 到 从 去 来 他 她 它 们 关于 哪 啥 什么 怎么 多少
""")
"""Words that say nothing of which tool is meant."""

CHATTER = COMMON | word_set("""
    actually really again still already currently exactly roughly right far ever yeah yep uh hmm btw guys folks dear
    good great morning afternoon evening maybe possible possibly mind wondering curious help looking going doing done
    pull bring fetch grab run display view list print lemme gimme take went go come came coming made having being
    many much every whole entire overall altogether total totals number numbers figure figures data info information
    details summary overview rundown snapshot picture count during within across around up down back here whats hows
    region regions regional area side company business latest recent ones break figs nums together first
    查询 查看 查查 看看 看下 瞧瞧 瞅瞅 显示 列出 列 拉 调 找 搜 出来 告诉 知道 了解 统计 汇总 算
    一共 总共 共 总 全部 所有 整体 大概 大约 到底 目前 当前 情况 数据 信息 记录 数字 怎么样 如何 怎样 哪些
    哪几 几 些 单 笔 条 份 张 眼 里 内 中 为 过 得 地区 区域 区 这边 那边 公司
    咋样 亲 老板 同学 嗯 呃 那个 就是 是不是 有没有 已经 还是 状态 期间 劳驾 拜托 整理 方便 表现 历史 最近
    最新 上面 出 下来
""")
"""Words that never narrow a request."""

EVERYDAY = COMMON | word_set("""
    la pa ma al co de mo ar ne ms mr pm ad re ex are man war ton mar nor fin ben pan arm gin cod col com jam lie
    mark bill rob sue pat art grant frank hope chase page long young june april august dawn ray jack chip
    new old end top yes none main day two three four five six seven eight nine ten late least most lost
""")
"""Words that are ordinary English before they are anybody's name or any place's code."""


def visible(text: str) -> str:
    return (text if _is_plain(text) else _INVISIBLE.sub("", text)).strip()


def fold(text: str) -> str:
    """Half-width text with plain dashes and quotes, of the same length."""
    return text if _is_plain(text) else text.translate(_FOLDS)


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def split(text: str) -> list[str]:
    """The words of lower-case text. Each Chinese character is one."""
    if text.isascii():
        return text.encode().translate(_ONLY_WORDS).decode().split()
    return WORD.findall(text)


def key(text: str) -> str:
    """The same for every way to type one name or label."""
    return " ".join(split(fold(visible(text)).lower()))


def spaced(name: str) -> str:
    """`orders.listOpen_items` as words."""
    return re.sub(r"[._-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    if len(word) < 4:
        return word
    for ending in ("ations", "ation", "ings", "ing", "ies", "ied", "ed", "es", "ly", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if word[-1] == word[-2] else word


def unexplained(words: Sequence[str], *known: frozenset[str]) -> list[str]:
    """The words in none of the sets. A Chinese character also counts as known in a known pair."""
    if "".join(words).isascii():
        for vocabulary in known:
            words = [word for word in words if word not in vocabulary]
        return list(words)
    return [words[place] for place in strange_places(words, *known)]


def strange_places(words: Sequence[str], *known: frozenset[str]) -> list[int]:
    padded = ["", *words, ""]
    forms = {
        place: (word,) if word.isascii() else (word, padded[place] + word, word + padded[place + 2])
        for place, word in enumerate(words)
        if ord(word[0]) < FIRST_MARK
    }
    for vocabulary in known:
        forms = {place: each for place, each in forms.items() if vocabulary.isdisjoint(each)}
    return list(forms)


def vocabulary(texts: Iterable[Sequence[str]]) -> frozenset[str]:
    """The English words and Chinese pairs of characters in some texts, and the characters that stand alone."""
    found: set[str] = set()
    for words in texts:
        if "".join(words).isascii():
            found.update(words)
            continue
        chinese = [word if "\u3400" <= word <= "\u9fff" else "" for word in words]
        for before, word, character, after in zip(["", *chinese], words, chinese, [*chinese[1:], ""], strict=False):
            if not character or after or not before:
                found.add(word + after if character else word)
    return frozenset(found)


def terms(words: Sequence[str]) -> set[str]:
    """Stems, Chinese characters and pairs of them."""
    return set(map(stem, vocabulary([words]).union(words)))


class Speller:
    """Mends one slip of the fingers in a word, toward the words that the tools know."""

    def __init__(self, words: Iterable[str]) -> None:
        counts = Counter(word for word in words if word.isascii() and word.isalpha())
        self._known = EVERYDAY.union(CHATTER, counts)
        self._near: dict[str, list[str]] = {}
        for word, _ in counts.most_common():
            for variant in (word, *_shortened(word)) if 4 <= len(word) <= 20 else ():
                self._near.setdefault(variant, []).append(word)
        self._mended = lru_cache(maxsize=1024)(self._nearest)

    def slips(self, words: Iterable[str]) -> dict[str, str]:
        """The word that was meant, for each that is mistyped."""
        unknown = [word for word in words if word not in self._known and len(word) <= 20 and word.isalpha()]
        return {word: meant for word in unknown if (meant := self._mended(word)) != word}

    def _nearest(self, word: str) -> str:
        candidates = (meant for variant in (word, *_shortened(word)) for meant in self._near.get(variant, ()))
        return next((meant for meant in candidates if _is_slip(word, meant)), word)


def _shortened(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(1, len(word))]


def _is_slip(typed: str, meant: str) -> bool:
    """Short words have too many real neighbours ("worth", "north"), so fewer slips count for them."""
    at = next((at for at, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), min(len(typed), len(meant)))
    if meant == f"{typed}s":
        return False
    if len(typed) < len(meant):
        return len(typed) > 3 or meant[at] == meant[at - 1] or not set(typed) & set("aeiouy")
    if len(typed) > len(meant):
        return typed[at] == typed[at - 1] or (len(meant) > 5 and at < len(meant))
    swapped = typed[:at] + typed[at : at + 2][::-1] + typed[at + 2 :] == meant
    return swapped or (len(meant) > 5 and at < len(meant) - 1 and typed[at + 1 :] == meant[at + 1 :])
