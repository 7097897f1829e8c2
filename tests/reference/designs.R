# Survey designs, the Tweedie family, tests of theta, terms and conditional logits, from R.
#
#     cd tests/reference && Rscript designs.R
#
# Reads sample.csv and writes designs.json. Needs survey, survival, statmod, MASS and jsonlite.

suppressPackageStartupMessages({library(survey); library(survival); library(splines)})
d <- read.csv("sample.csv", stringsAsFactors = TRUE)
d <- within(d, {
  claim <- cost * scarce
  population <- ifelse(h == "u", 150, 400)
  late <- wave > 2 & site != 3
  set <- (seq_len(nrow(d)) - 1) %/% 4
  block <- set %/% 4
})
tight <- glm.control(1e-14, 200)
estimates <- function(m) unname(cbind(coef(m), sqrt(diag(vcov(m)))))
out <- list()

designs <- list(
  strata = svydesign(~1, strata = ~h, weights = ~t, data = d),
  fpc = svydesign(~1, strata = ~h, fpc = ~population, weights = ~t, data = d),
  units = svydesign(~site, strata = ~h, weights = ~t, nest = TRUE, data = d),
  subset = subset(
    svydesign(~site, strata = ~h, fpc = ~population, weights = ~t, nest = TRUE, data = d), late),
  no_strata = subset(svydesign(~site, weights = ~t, data = d), late)
)
models <- list(
  binomial = list(y ~ x + gappy + g, quasibinomial()),
  poisson = list(k ~ x + gappy + g, quasipoisson()),
  gaussian = list(cost ~ x + gappy + g, gaussian())
)
for (design in names(designs)) for (family in names(models)) {
  m <- svyglm(models[[family]][[1]], designs[[design]], family = models[[family]][[2]],
              control = tight)
  out$survey[[design]][[family]] <- estimates(m)
}

for (power in c(1.2, 1.5, 1.9)) {
  m <- glm(claim ~ x + z + g, statmod::tweedie(power, 0), d, weights = w, control = tight)
  m <- update(m, start = coef(m))
  out$tweedie[[as.character(power)]] <- list(
    estimates = estimates(m), deviances = c(m$null.deviance, m$deviance))
}

loglik <- function(f) as.numeric(logLik(MASS::glm.nb(f, d, control = glm.control(1e-12, 200))))
full <- loglik(burst ~ x + z)
out$theta <- list(
  drop1 = 2 * (full - c(loglik(burst ~ z), loglik(burst ~ x))),
  null = 2 * (full - loglik(burst ~ 1)),
  poisson = 2 * (full - as.numeric(logLik(glm(burst ~ x + z, poisson, d)))))

m <- glm(y ~ ns(z, 3) + g * x, binomial, d, weights = w, control = tight)
parts <- predict(m, d[1:4, ], type = "terms")
out$terms <- unname(cbind(parts, attr(parts, "constant")))

conditional <- function(m) list(estimates = estimates(m), log_likelihood = m$loglik)
precise <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)
out$conditional <- list(
  sets = conditional(clogit(y ~ x + z + g + strata(set), d, control = precise)),
  sites = conditional(clogit(y ~ x + gappy + offset(off) + strata(site), d, control = precise))
)
# survival has robust errors only where its approximation is exact: with one event in a set.
d$top <- ave(d$cost, d$set, FUN = function(v) seq_along(v) == which.max(v))
out$conditional$clustered <- conditional(
  clogit(top ~ x + z + strata(set) + cluster(block), d, method = "breslow", control = precise))

writeLines(jsonlite::toJSON(out, digits = I(12), auto_unbox = TRUE), "designs.json")
