"""From Okabe and Ito's colour-blind-safe palette. Nothing is told by colour alone."""

REAL = "#D55E00"
NULL = "#0072B2"
BOOT = "#009E73"
OTHER = "#CC79A7"
INK = "#222222"
MUTED = "#666666"
FAINT = "#CCCCCC"
