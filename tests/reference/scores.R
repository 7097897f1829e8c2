# Writes scores.json. Run it in this folder: Rscript scores.R
d <- read.csv("sample.csv")
d$o <- factor(d$o, c("low", "mid", "high"))
exact <- glm.control(epsilon = 1e-14, maxit = 100)

# Brant (1990), for each term. The covariance is symmetric, which car::poTest()'s is not.
fits <- lapply(1:2, function(j) glm(as.integer(o) > j ~ x + z + g, binomial, d, control = exact))
X <- model.matrix(fits[[1]])
between <- vcov(fits[[1]]) %*%
  crossprod(X, X * fitted(fits[[2]]) * (1 - fitted(fits[[1]]))) %*% vcov(fits[[2]])
v <- vcov(fits[[1]]) + vcov(fits[[2]]) - between - t(between)
gap <- coef(fits[[1]]) - coef(fits[[2]])
brant <- t(sapply(1:3, function(term) {
  own <- attr(X, "assign") == term
  statistic <- drop(gap[own] %*% solve(v[own, own], gap[own]))
  c(statistic, sum(own), pchisq(statistic, sum(own), lower.tail = FALSE))
}))

# Fitted to the first 120 rows, and scored on the others.
held_out <- function(formula, family, fit = glm(formula, family, d[1:120, ], control = exact)) {
  y <- d[-(1:120), all.vars(formula)[1]]
  mu <- predict(fit, d[-(1:120), ], type = "response")
  c(
    mean(family$dev.resids(y, mu, 1)), sqrt(mean((y - mu)^2)), mean(abs(y - mu)),
    cov(y, rank(mu)) / cov(y, rank(y)), sum(y), sum(mu)
  )
}
amounts <- list(
  poisson = held_out(k ~ x + z + g, poisson()),
  gaussian = held_out(cost ~ x + z + g, gaussian()),
  gamma = held_out(cost ~ x + z + g, Gamma())
)
jsonlite::write_json(list(brant = brant, amounts = amounts), "scores.json", digits = 12)
