# The median milliseconds of DHARMa's simulation with its two quickest tests, at 300 rows.
suppressMessages(library(DHARMa))
set.seed(0)
milliseconds <- function(make) {
  median(replicate(30, {
    model <- make(rnorm(300))
    start <- Sys.time()
    simulated <- simulateResiduals(model)
    testUniformity(simulated, plot = FALSE)
    testDispersion(simulated, plot = FALSE)
    1000 * as.numeric(Sys.time() - start, units = "secs")
  }))
}
cat(
  milliseconds(function(x) lm(y ~ x, data.frame(x, y = x + rnorm(300)))),
  milliseconds(function(x) glm(y ~ x, poisson, data.frame(x, y = rpois(300, exp(1 + x / 2)))))
)
