# Time gamboostLSS on the zero-and-one inflated beta, with every term in all four predictors.
source("exchange.R")
source("timing.R")
suppressMessages(library(gamboostLSS))
options(warn = -1)

train <- read_frame("train")
splines <- startsWith(settings$terms, "s(")
learners <- ifelse(splines, sub("^s", "bbs", settings$terms), sprintf("bols(%s)", settings$terms))
fit <- function(iterations) {
  gamboostLSS(reformulate(learners, "y"), train, families = as.families("BEINF"),
              control = boost_control(mstop = iterations, nu = 0.1), method = "noncyclic")
}
invisible(fit(5)) # the warm-up
write_result(fit = median_seconds(function() fit(settings$iterations)))
