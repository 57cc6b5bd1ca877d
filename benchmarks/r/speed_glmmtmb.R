# Time glmmTMB on a beta model with an independent random intercept and slope.
source("exchange.R")
source("timing.R")
suppressMessages(library(glmmTMB))

visits <- read_frame("visits")
fit <- function() {
  glmmTMB(y / 70 ~ years + male + (1 | patient) + (0 + years | patient), visits, beta_family())
}
stopifnot(fit()$fit$convergence == 0) # also the warm-up
write_result(fit = median_seconds(fit))
