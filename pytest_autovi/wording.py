"""Numbers and users' names as they appear in messages."""

import math
import re
import unicodedata
from collections.abc import Sequence


def number(value: float, digits: int = 3) -> str:
    """Rounded to `digits` significant digits, in plain notation at everyday sizes."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    grouping = "," if abs(value) >= 10_000 else ""  # so that a year looks like one
    text = f"{round(value, decimals):{grouping}.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def give_or_take(value: float, within: float) -> str:
    """A rounded figure, with how far it may be off unless its three digits are true."""
    if not within:
        return number(value)
    decimals = -math.floor(math.log10(within))
    within = math.ceil(within * 10**decimals + 0.5) / 10**decimals  # it is rounded again here
    return f"{number(round(value, decimals), 12)} ± {number(within, 2)}"


def percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def signed_percent(share: float) -> str:
    if abs(share) < 0.0005:
        return "0.0%"
    return f"{share:+.1%}" if abs(share) < 0.1 else f"{share:+,.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def inert(text: str) -> str:
    """Text that no CI runner takes for a command: `::` starts one on a line, and `##[` anywhere."""
    text = re.sub(r"##(?=(vso)?\[)", "## ", text, flags=re.IGNORECASE)
    return re.sub(r"(^|\r)([^\S\r\n]*)::", r"\1\2: :", text, flags=re.MULTILINE)


def printable(name: object, most: int = 60) -> str:
    """A user's name on one line, with control characters spelled out."""
    spaced = (" " if unicodedata.category(c) == "Zs" else c for c in str(name))
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in spaced)
    if len(text) > most:  # long names that are alike most often differ at one end
        end = most // 3
        text = f"{text[: most - end - 3]}...{text[-end:]}"
    return inert(text)


def listed(names: Sequence[object], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more
