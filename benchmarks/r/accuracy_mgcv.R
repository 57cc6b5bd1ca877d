# mgcv's beta regression: one precision, and a penalty that can remove each smooth term.
source("exchange.R")
suppressMessages(library(mgcv))

train <- read_frame("train")
formula <- reformulate(settings$terms, "y")
model <- gam(formula, betar(), train, method = "REML", select = TRUE)
write_result(
  mu = as.vector(predict(model, read_test_frame(train), type = "response")),
  phi = model$family$getTheta(TRUE)
)
