# Fit and time a model with glmmTMB.
source("exchange.R")
source("timing.R")
suppressWarnings(suppressMessages(library(glmmTMB)))

visits <- read_frame("visits")
family <- get(settings$family)()
fit <- function() glmmTMB(as.formula(settings$formula), visits, family)
model <- fit() # also the warm-up
stopifnot(model$fit$convergence == 0)
table <- summary(model)$coefficients$cond
covariances <- VarCorr(model)$cond
correlations <- lapply(covariances, function(v) attr(v, "correlation")[lower.tri(v)])
write_result(
  fit = median_seconds(fit),
  estimate = unname(table[, 1]),
  std_error = unname(table[, 2]),
  sds = I(as.numeric(unlist(lapply(covariances, attr, "stddev")))),
  correlations = I(as.numeric(unlist(correlations))),
  log_likelihood = as.numeric(logLik(model))
)
