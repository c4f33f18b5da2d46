# What R says of the survival and mixed models in textbook_kinds.py.
suppressMessages({library(survival); library(lme4); library(DHARMa); library(MASS)})

zph <- function(name, fit) {
  p <- cox.zph(fit)$table[, "p"]
  cat(name, paste(names(p), signif(p, 2), collapse = ", "), "\n")
}
zph("veteran:", coxph(Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior, veteran))
zph("cancer:", coxph(Surv(time, status == 2) ~ age + sex, cancer))
zph("pbc:", coxph(Surv(time, status == 2) ~ age + bili + albumin, pbc))
zph("pbc, log:", coxph(Surv(time, status == 2) ~ age + log(bili) + albumin, pbc))

dharma <- function(name, fit) {
  for (given in c(TRUE, FALSE)) {
    drawn <- as.matrix(simulate(fit, 500, seed = 1, re.form = if (given) NULL else NA))
    drawn <- matrix(as.numeric(drawn), nrow(drawn))
    found <- createDHARMa(drawn, getME(fit, "y"), integerResponse = TRUE)
    p <- c(testUniformity(found, plot = FALSE)$p.value, testDispersion(found, plot = FALSE)$p.value)
    cat(name, if (given) "conditional" else "unconditional", "uniformity, dispersion:", signif(p, 2), "\n")
  }
}
dharma("epil", glmer(y ~ lbase + trt + lage + V4 + (1 | subject), epil, poisson))
dharma("grouseticks", glmer(TICKS ~ YEAR + scale(HEIGHT) + (1 | BROOD), grouseticks, poisson))
dharma("bacteria", glmer(I((y == "y") * 1) ~ trt + I(week > 2) + (1 | ID), bacteria, binomial))
