"""The columns that a formula, or a design column's name, refers to. Nothing is evaluated.

The formula engines list only the names that they would look up, which leaves out `Q("a b")` and
doesn't say which columns are wrapped in `C`.
"""

import ast
import re
from functools import lru_cache

_LEVEL = re.compile(r"\[[^\[\]]*(?:\[[^\[\]]*[\])][^\[\]]*)?]+(?=:|$)")
_AS_FACTOR = re.compile(r"\bC\(\s*(?:Q\()?['\"`]?([^,'\"`)]+)")


@lru_cache(maxsize=4096)
def factors_of(term: str) -> tuple[str, ...]:
    """The code of each factor in a design column's name: 'C(g)[a]:x' -> 'C(g)', 'x'."""
    factors, depth = [""], 0
    for character in _LEVEL.sub("", term):
        depth += (character == "(") - (character == ")")
        if character == ":" and not depth:
            factors.append("")
        else:
            factors[-1] += character
    return tuple(factors)


@lru_cache(maxsize=4096)
def names_in(code: str) -> tuple[str, ...]:
    """Every name in a factor's code that could be a column."""
    try:
        nodes = list(ast.walk(ast.parse(code.strip(), mode="eval")))
    except (SyntaxError, ValueError):
        return (code,)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {id(call.func) for call in calls}
    quoted = [c.args[0] for c in calls if getattr(c.func, "id", "") == "Q" and c.args]
    return (
        *(node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in functions),
        *(str(node.value) for node in quoted if isinstance(node, ast.Constant)),
    )


def columns_in_term(term: str) -> list[str]:
    return [name for code in factors_of(term) for name in names_in(code)]


def as_factors(code: str) -> set[str]:
    """The columns that `C(...)` turns into factors."""
    return {name.strip() for name in _AS_FACTOR.findall(code)}


def quoted(column: str) -> str:
    """A column's name as a formula must spell it."""
    import keyword

    plain = column.isidentifier() and not keyword.iskeyword(column)
    return column if plain else f"Q({column!r})"
