# DHARMa's p-value for each run in a file, by its temporal or its spatial test.
suppressMessages(library(DHARMa))
set.seed(0)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
for (run in split(rows, rows$run)) {
  simulated <- simulateResiduals(lm(y ~ x1 + x2, run))
  tested <- if (arguments[2] == "time") {
    testTemporalAutocorrelation(simulated, run$time, plot = FALSE)
  } else {
    testSpatialAutocorrelation(simulated, run$east, run$north, plot = FALSE)
  }
  cat(tested$p.value, "\n")
}
