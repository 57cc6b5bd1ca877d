# The R side of rscript.py: inputs and the result are files in the folder given as the argument.
folder <- commandArgs(trailingOnly = TRUE)[1]
settings <- jsonlite::read_json(file.path(folder, "options.json"), simplifyVector = TRUE)

read_frame <- function(name) {
  layout <- jsonlite::read_json(file.path(folder, paste0(name, ".json")), simplifyVector = TRUE)
  numbers <- file(file.path(folder, paste0(name, ".bin")), "rb")
  on.exit(close(numbers))
  read_column <- function(column) {
    values <- readBin(numbers, "double", layout$rows)
    labels <- layout$levels[[column]]
    if (is.null(labels)) values else factor(labels[values + 1])
  }
  list2DF(sapply(layout$names, read_column, simplify = FALSE))
}

# Factors get the training levels, even where the test rows lack one.
read_test_frame <- function(train) {
  test <- read_frame("test")
  for (name in names(Filter(is.factor, train))) {
    test[[name]] <- factor(test[[name]], levels(train[[name]]))
  }
  test
}

write_result <- function(...) {
  jsonlite::write_json(list(...), file.path(folder, "result.json"), auto_unbox = TRUE, digits = NA)
}
