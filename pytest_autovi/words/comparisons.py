"""The sentences of a comparison with a baseline, as templates that `words.py` fills in."""

from collections.abc import Callable

from pytest_autovi.facts import Fact
from pytest_autovi.wording import give_or_take, number, signed_percent


def _metric(fact: Fact, field: str = "metric") -> str:
    return f"the {'capped ' if fact.capped else ''}{{{field}:metric}}"


def _grown(fact: Fact) -> str:
    share = signed_percent(fact.new / max(fact.old, 1e-200) - 1)
    return f"{_metric(fact)} grew from {{old:n}} to {{new:n}} ({share})"


def _grown_in(fact: Fact) -> str:
    segment = fact.segment
    text = (
        f"{_metric(fact, 'segment.metric')} grew from {give_or_take(segment.old, segment.within)} "
        "to {segment.new:n} {segment.region:where} ({segment.rows:rows})"
    )
    if fact.bias and fact.bias.code == "mean_error":
        way = "low" if fact.bias.new > 0 else "high"
        text += f", and predictions there are {number(abs(fact.bias.new))} too {way} on average"
    elif fact.bias and fact.bias.code == "coverage":
        text += f", and it covers {round(100 * fact.bias.new, 4):.3g}% of outcomes there"
    if fact.others:
        text += ". Next worst are where it is {others:extents}" + (
            " and {more:,} more" if fact.more else ""
        )
    return text


def _mean_error(fact: Fact) -> str:
    capped = ", with wild rows capped" if fact.capped else ""
    return (
        f"predictions are {number(abs(fact.new))} too {'low' if fact.new > 0 else 'high'} "
        f"{{region:where}}{capped}; the baseline's mean error (outcome less prediction) was "
        f"{give_or_take(fact.old, fact.within)}"
    )


def _coverage(fact: Fact) -> str:
    place = "{region:where}" if fact.region else "overall"
    claim = f"{100 * fact.quantile:g}% interval" if fact.is_interval else "{quantile:g} quantile"
    return (
        f"the {claim} covers {round(100 * fact.new, 4):.3g}% of outcomes {place}, against "
        f"{give_or_take(100 * fact.old, 100 * fact.within)}% in the baseline"
    )


def _far_errors(fact: Fact) -> str:
    some = "1 error is" if fact.count == 1 else "{count:,} errors are"
    usual = " (up to {usual:,} would be usual)" if fact.usual else ""
    return f"{some} far beyond the baseline's{usual}, at {{rows:at}}; the largest is {{largest:n}}"


def _commonest(fact: Fact) -> str:
    kind = "n" if isinstance(fact.value, float) else "name"
    value = "one value" if fact.value is None else f"the value {{value:{kind}}}"
    if fact.share > 0.98:
        return f"stuck: {{share:%}} of rows have {value}"
    return f"{{share:%}} of rows have {value}, like a default"


def _such_as(fact: Fact) -> str:
    return "" if fact.value is None else ", such as {value:name}"


def _past_usual(fact: Fact) -> str:
    if fact.effect.code in ("rescaled", "recased") or not fact.usual:
        return "{effect:say}"
    return "{effect:say}; in the baseline that was seldom over {usual:%}"


def _past_limit(fact: Fact) -> str:
    if fact.name.endswith("_rows"):
        side = "fewer" if fact.name == "min_rows" else "more"
        return f"there are {{value:rows}}, {side} than your limit of {{limit:,.0f}}"
    name = "mean error" if fact.name == "bias" else "{name:metric}"
    return f"the {name} is {{value:.4g}}, past your limit of {{limit:g}}"


def _rows_changed(fact: Fact) -> str:
    text = "The held-out rows have changed: the baseline has {old:,}, and today {new:,}"
    text += ", but not the same ones. " if fact.old == fact.new else ". "
    if fact.paired:
        return text + "{paired:,} are paired by their ids."
    if fact.mostly:
        return text + "Most are the same, and are paired."
    return (
        text
        + "The comparison is unpaired, so it is less sharp, and easier rows can hide a worse model."
    )


def _no_periods(fact: Fact) -> str:
    has = "only {count} periods, and needs {least}" if fact.count else "no periods"
    return (
        f"The baseline has {has}, so it can't know how ordinary nights differ, or which columns "
        "follow the calendar. Make it again with period= (--period), or name such a column in "
        "exempt= (--exempt)."
    )


def _inputs_moved(fact: Fact) -> str:
    moves = (
        f"{{moves[{k}][0]:name}} (stability index {{moves[{k}][1]:.2f}}"
        + (")" if move[2] is None else f", RMSE {{moves[{k}][2]:+%}})")
        for k, move in enumerate(fact.moves)
    )
    return f"Inputs moved, the most telling first: {', '.join(moves)}."


def _periods_judged(fact: Fact) -> str:
    red = "Red: {red:names}." if fact.red else "None is red alone."
    refused = " {refused:,} couldn't be checked." if fact.refused else ""
    return "Its {count:,} periods were judged each and together, sharing alpha. " + red + refused


def _is_or_are(fact: Fact) -> str:
    return "{names:few} " + ("are" if fact.names[1:] else "is")


COMPARISON_WORDING: dict[str, str | Callable[[Fact], str]] = {
    # What is wrong.
    "grown": _grown,
    "grown_in": _grown_in,
    "mean_error": _mean_error,
    "coverage": _coverage,
    "confidence": lambda f: (
        f"the likeliest class's probability is {number(abs(f.new))} too "
        f"{'low' if f.new > 0 else 'high'} {{region:where}}; in the baseline it was off by "
        f"{give_or_take(abs(f.old), f.within)}"
    ),
    "far_errors": _far_errors,
    "lasting": "since {since:name}, over {nights} nights, the {metric:metric} has typically been "
    "{ratio:2} times that of the baseline's periods",
    "in_period": "in {label:name}, {effect:say}",
    "levels_vanished": lambda f: f"{_is_or_are(f)} gone, from {{rows:rows}} that are still there",
    "past_limit": _past_limit,
    "past_column_limit": "{effect:say}; your limit is {limit:%}",
    "past_usual": _past_usual,
    "missing": "{share:%} of values are missing",
    "recased": lambda f: (
        f"{{share:%}} of rows have a level in another letter case than the baseline's{_such_as(f)}"
    ),
    "commonest": _commonest,
    "rescaled": "values are about {factor:2}x the size of the baseline's, as after a change "
    "of unit",
    "far_out": "{share:%} of values are far outside the usual range of {low:n} to {high:n}",
    "unseen": lambda f: (
        f"{{share:%}} of rows have a category that the baseline doesn't know{_such_as(f)}"
    ),
    "levels_gone": lambda f: f"{_is_or_are(f)} gone, which had {{share:%}} of the baseline's rows",
    "column_gone": "the column is gone",
    "retyped": "it held numbers in the baseline, and holds text now",
    "input_shift": "its stability index is {index:.2f}, over the limit of {limit:g}",
    # How a baseline asks less.
    "views_dropped": "views dropped: {names:few}",
    "inputs_loosened": "{statistic} is judged less strictly in {names:few}",
    "segment_loosened": "about {growth:2} times the {metric:metric} {region:where}",
    "bias_loosened": "more bias {region:where}",
    # What to try.
    "undo": "undoing the change, or accepting it by making the baseline again",
    "look_upstream": "a look at what changed in the data, then retraining",
    "mend_input": "a look at what feeds {name:name}",
    # What else to know.
    "text": "{text:text}",
    "unlabelled": "Dropped {count:rows} with no label or no prediction.",
    "views_gone": "Not compared, as they are gone or hold other values now: {names:names}.",
    "views_new": "Not in the baseline, so not viewed: {names:names}.",
    "renamed": "{new:name} has the values of the baseline's {old:name}, so it is taken for that.",
    "levels_left": lambda f: f"{_is_or_are(f)} gone from {{name:name}}.",
    "rows_changed": _rows_changed,
    "ids_moved": "By their row ids, the old predictions give {new:n} as the {metric:metric} on "
    "today's outcomes, and the baseline has {old:n}. So the ids may name other rows than they did, "
    "and the baseline's own figures are held to as well.",
    "ids_unused": lambda f: (
        "The baseline's row ids weren't used, as "
        + ("too few of today's are among them." if f.given else "today's rows have none.")
    ),
    "limits_unused": "With no errors to judge, these limits weren't applied: {names:names}.",
    "periods_joined": "Joined to a neighbour, as they have too few rows: {names:few}.",
    "cannot_pair": "The baseline can't tell its rows from others, so the comparison is unpaired, "
    "and less sharp. To gain pairing, make it again.",
    "better": "Better than the baseline: the {metric:metric} fell from {old:n} to {new:n}. The "
    "baseline can be tightened, by making it again.",
    "too_good": "Suspiciously good: the {metric:metric} moved by {share:+%}. That is more often a "
    "leak than a gain, so check that no feature or training row holds the held-out outcomes.",
    "updated": "The figures are of the baseline that this update replaces.",
    "no_periods": _no_periods,
    "periods": "Judged among the baseline's {count:,} ordinary periods, whose RMSE ran from about "
    "{low:2} to {high:2}.",
    "periods_judged": _periods_judged,
    "volume": "Outcomes and predictions are {growth:2} times the baseline's, and errors may "
    "grow with them.",
    "labels_late": lambda f: (
        "Only {count:rows} of {total:,} have a label so far"
        + (", so errors fail only if no later labels could clear them." if f.judged else ".")
    ),
    "inputs_stable": "Inputs are stable.",
    "inputs_moved": _inputs_moved,
    "expected_error": "At tonight's inputs, the baseline's errors would give an RMSE of about "
    "{rmse:2}.",
    "outside_range": "{share:%} of rows have a value of {name:name} outside the baseline's range, "
    "or its ordinary periods' levels.",
    "history_missing": "There was no history at {path:text}, so a new one starts. Until it holds a "
    "few nights, a loss that lasts can't be seen.",
    "history_unwritten": "The history wasn't written: {cause:text}",
}
