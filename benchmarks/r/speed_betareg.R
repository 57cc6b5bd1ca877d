# Time betareg, with its table of coefficients.
source("exchange.R")
source("timing.R")
suppressMessages(library(betareg))

train <- read_frame("train")
fit <- function() {
  model <- betareg(reformulate(settings$terms, "y"), train)
  cbind(coef(model), sqrt(diag(vcov(model))))
}
invisible(fit()) # the warm-up
write_result(fit = median_seconds(fit))
