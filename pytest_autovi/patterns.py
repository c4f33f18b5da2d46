"""The faults that a check can name, and how much each can matter."""

BIAS = "bias"
NON_LINEARITY = "non-linearity"
INTERACTION = "interaction"
OUTLIERS = "outliers"
HETEROSKEDASTICITY = "heteroskedasticity"
NON_NORMALITY = "non-normality"
DISPERSION = "dispersion"
DEPENDENCE = "dependence"
NON_PROPORTIONAL_HAZARDS = "non-proportional hazards"
NON_PROPORTIONAL_ODDS = "non-proportional odds"
NON_PROPORTIONAL = (NON_PROPORTIONAL_HAZARDS, NON_PROPORTIONAL_ODDS)

# Of a comparison with a baseline.
WORSE_OVERALL = "worse overall"
WORSE_IN_SEGMENT = "worse in a segment"
BIASED = "biased overall"
BIASED_IN_SEGMENT = "biased in a segment"
WILD_ERRORS = "wild errors"
LASTING_LOSS = "lasting loss"
LEVEL_GONE = "level gone"
OVER_LIMIT = "past a limit"
BROKEN_INPUT = "broken input"
INPUT_SHIFT = "input shift"

ALLOWABLE = (
    NON_NORMALITY,
    HETEROSKEDASTICITY,
    DISPERSION,
    OUTLIERS,
    INTERACTION,
    DEPENDENCE,
    *NON_PROPORTIONAL,
    BROKEN_INPUT,
)

RESIDUAL_PATTERNS = frozenset(ALLOWABLE) - {BROKEN_INPUT}

# With these allowed, a model is held only to errors that average zero everywhere.
SPREAD_AND_SHAPE = frozenset({HETEROSKEDASTICITY, NON_NORMALITY})

OF_THE_MEAN = frozenset({BIAS, NON_LINEARITY, INTERACTION})

# These show in every view alike, so a message names none.
EVERYWHERE = frozenset({OUTLIERS, NON_NORMALITY, DISPERSION})
EVERYWHERE |= {WORSE_OVERALL, BIASED, WILD_ERRORS, LASTING_LOSS, OVER_LIMIT}
# The word that joins a pattern to its view, where that isn't "against".
PREPOSITIONS = {
    DEPENDENCE: "by",
    **dict.fromkeys(NON_PROPORTIONAL, "for"),
    WORSE_IN_SEGMENT: "of",
    BIASED_IN_SEGMENT: "of",
    LEVEL_GONE: "from",
}
PREPOSITIONS |= {BROKEN_INPUT: "in", INPUT_SHIFT: "in", OVER_LIMIT: "in"}

WEAK, MODERATE, STRONG = SEVERITIES = ("weak", "moderate", "strong")
