"""The faults that a check can name, and how much each can matter."""

BIAS = "bias"
NON_LINEARITY = "non-linearity"
INTERACTION = "interaction"
OUTLIERS = "outliers"
HETEROSKEDASTICITY = "heteroskedasticity"
NON_NORMALITY = "non-normality"
DISPERSION = "dispersion"
DEPENDENCE = "dependence"
BROKEN_INPUT = "broken input"
INPUT_SHIFT = "input shift"

ALLOWABLE = (
    NON_NORMALITY,
    HETEROSKEDASTICITY,
    DISPERSION,
    OUTLIERS,
    INTERACTION,
    DEPENDENCE,
    BROKEN_INPUT,
)

RESIDUAL_PATTERNS = frozenset(ALLOWABLE) - {BROKEN_INPUT}

# With these allowed, a model is held only to errors that average zero everywhere.
SPREAD_AND_SHAPE = frozenset({HETEROSKEDASTICITY, NON_NORMALITY})

# These show in every view alike, so a message names none.
EVERYWHERE = frozenset({OUTLIERS, NON_NORMALITY, DISPERSION})

WEAK, MODERATE, STRONG = SEVERITIES = ("weak", "moderate", "strong")
