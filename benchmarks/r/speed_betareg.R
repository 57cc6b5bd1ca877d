# Time betareg, with its table of coefficients.
source("exchange.R")
source("timing.R")
suppressMessages(library(betareg))

train <- read_frame("train")
fit <- function() {
  model <- betareg(reformulate(settings$terms, "y"), train, link = settings$link)
  list(table = cbind(coef(model), sqrt(diag(vcov(model)))), log_likelihood = model$loglik)
}
first <- fit() # also the warm-up
write_result(fit = median_seconds(fit), log_likelihood = first$log_likelihood)
