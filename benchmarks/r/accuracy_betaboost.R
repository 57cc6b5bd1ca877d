# R's non-cyclic betaboost with a step of 0.1 and 5-fold stopping over 400 iterations.
source("exchange.R")
suppressMessages(library(betaboost))

train <- read_frame("train")
test <- read_test_frame(train)
formula <- reformulate(settings$terms, "y")

# The package's default method is cyclic.
model <- betaboost(formula, formula, data = train, sl = 0.1, iterations = 400, method = "noncyclic")
stopifnot(inherits(model, "nc_mboostLSS"))
set.seed(0)
folds <- cv(rep(1, nrow(train)), type = "kfold", B = 5)
risk <- cvrisk(model, folds = folds, papply = lapply, trace = FALSE)
mstop(model) <- mstop(risk)

predicted <- function(part) as.vector(suppressWarnings(predict(part, test, type = "response")))
selected_columns <- function(part) {
  I(if (mstop(part) == 0) character() else unique(unname(variable.names(part)[selected(part)])))
}
write_result(
  mu = predicted(model$mu), phi = predicted(model$phi),
  selected = list(mu = selected_columns(model$mu), phi = selected_columns(model$phi)),
  iterations = mstop(risk), folds_finished = nrow(risk)
)
