"""Whole numbers as people write them, in English and Chinese."""

CHINESE_DIGITS = "零〇一二两三四五六七八九十百千万"
CHINESE_NUMBER = f"[{CHINESE_DIGITS}]{{1,15}}"
_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
ENGLISH_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def read_number(text: str) -> int:
    """A whole number in digits, an English word up to twelve, or Chinese, where 两百五 is 250."""
    if text.isdecimal():
        return int(text)
    if text in ENGLISH_NUMBERS:
        return ENGLISH_NUMBERS.index(text) + 1
    total = section = digit = 0
    for char in text:
        if char in _DIGITS:
            digit = digit * 10 + _DIGITS[char]
        elif char == "万":
            total, section, digit = (total + section + digit) * 10_000, 0, 0
        else:
            section, digit = section + (digit or 1) * _POWERS[char], 0
    return total + section + digit * (_POWERS.get(text[-2:-1], 10) // 10)
