"""Numbers and users' names as they appear in messages."""

import math
import re


def number(value: float, digits: int = 3) -> str:
    """Rounded to `digits` significant digits, in plain notation at everyday sizes."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{round(value, decimals):,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def inert(text: str) -> str:
    """Text that no CI runner takes for a command: `::` starts one on a line, and `##[` anywhere."""
    text = re.sub(r"##(?=(vso)?\[)", "## ", text, flags=re.IGNORECASE)
    return re.sub(r"(^|\r)([^\S\r\n]*)::", r"\1\2: :", text, flags=re.MULTILINE)


def printable(name: object, most: int = 60) -> str:
    """A user's name on one line, with control characters spelled out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    text = inert(text)
    return text if len(text) <= most else text[: most - 3] + "..."


def listed(names: list[str]) -> str:
    return ", ".join(map(printable, names))
