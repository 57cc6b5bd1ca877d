# Time R's betaboost from the data frame to the fitted model, and one fold of its stopping.
source("exchange.R")
source("timing.R")
suppressMessages(library(betaboost))
options(warn = -1) # zero weights draw a warning for each spline

train <- read_frame("train")
weights <- if (settings$weighted) read_frame("weights")$weight

fit <- function(iterations, rows = NULL) {
  data <- if (is.null(rows)) train else head(train, rows)
  arguments <- list(sl = 0.1, iterations = iterations)
  if (is.null(settings$terms)) {
    # A formula does not cope with tens of thousands of terms, so R gets its matrix interface.
    arguments <- c(arguments, alist(y = data$y, x = data[-1]))
  } else {
    formula <- reformulate(settings$terms, "y")
    arguments <- c(arguments, alist(formula = formula, data = data))
  }
  # The package's default method is cyclic.
  if (settings$lss) arguments <- c(arguments, alist(phi.formula = formula, method = "noncyclic"))
  arguments$weights <- head(weights, nrow(data))
  do.call("betaboost", arguments)
}

# One fit gives the cost of setting up; continuing it gives the cost of an iteration.
time_scaled_fit <- function(iterations, timed) {
  first <- 2
  megabytes_before <- sum(gc(reset = TRUE)[, 2])
  start <- seconds(function() model <<- fit(first))
  per_iteration <- seconds(function() mstop(model) <- first + timed) / timed
  memory <- gc()
  list(
    fit = start + (iterations - first) * per_iteration, per_iteration = per_iteration,
    megabytes = sum(memory[, ncol(memory)]) - megabytes_before
  )
}

time_one_fold <- function() {
  set.seed(0)
  bootstrap <- settings$cv == "bootstrap"
  folds <- cv(model.weights(model), if (bootstrap) "bootstrap" else "kfold",
              B = if (bootstrap) 25 else settings$cv)
  median_seconds(function() {
    risk <- cvrisk(model, folds = folds[, 1, drop = FALSE], papply = lapply,
                   grid = seq_len(settings$fold_iterations))
    stopifnot(all(is.finite(risk)))
  })
}

# Load and byte-compile R's code before the clock starts.
model <- fit(5, rows = 500)

result <- if (is.null(settings$timed_iterations)) {
  list(fit = median_seconds(function() model <<- fit(settings$iterations)))
} else {
  time_scaled_fit(settings$iterations, settings$timed_iterations)
}
stopifnot(inherits(model, "nc_mboostLSS") == settings$lss)
if (!is.null(settings$cv)) result$fold <- time_one_fold()
do.call(write_result, result)
