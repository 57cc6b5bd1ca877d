# The same rule as timing.py: the median of as many runs as start within two seconds.
seconds <- function(run) {
  start <- Sys.time()
  run()
  as.numeric(Sys.time() - start, units = "secs")
}

median_seconds <- function(run) {
  times <- seconds(run)
  while (sum(times) < 2) times <- c(times, seconds(run))
  median(times)
}
