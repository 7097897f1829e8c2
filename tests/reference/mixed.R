# Records what glmmTMB and lme4 compute on simulated grouped rows.
#
#     cd tests/reference && Rscript mixed.R
#
# Writes mixed.json, with the rows. Needs jsonlite too.

suppressPackageStartupMessages({
  library(lme4)
  library(glmmTMB)
})

set.seed(7)
n <- 360
d <- data.frame(
  x = round(rnorm(n), 2), t = round(runif(n, 1, 3), 2), f = factor(sample(c("p", "q", "r"), n, TRUE)),
  a = factor(sample(24, n, TRUE)), b = factor(sample(8, n, TRUE)), c = factor(sample(3, n, TRUE)),
  m = sample(2:9, n, TRUE), w = sample(3, n, TRUE)
)
own <- rnorm(24)
eta <- with(d, 0.5 * x + 0.4 * (f == "q") + 0.8 * own[a] + (0.3 * own + rnorm(24, 0, 0.5))[a] * x +
  rnorm(8, 0, 0.6)[b] + rnorm(72, 0, 0.5)[a:c])
d$y <- rbinom(n, 1, plogis(eta))
d$s <- rbinom(n, d$m, plogis(eta))
d$k <- rnbinom(n, size = 3, mu = d$t * exp(0.7 * eta))

tight <- glmmTMBControl(optCtrl = list(rel.tol = 1e-13, iter.max = 1000, eval.max = 1000))
laplace <- function(formula, family, link) {
  kind <- if (family == "negative_binomial") nbinom2() else get(family)(link)
  m <- suppressWarnings(glmmTMB(as.formula(formula), d, family = kind, control = tight))
  parts <- VarCorr(m)$cond
  predicted <- predict(m, type = "response", se.fit = TRUE)
  list(
    formula = formula, family = family, link = link, quadrature = 1,
    estimate = I(fixef(m)$cond), std_error = I(sqrt(diag(vcov(m)$cond))),
    log_likelihood = -m$fit$objective, aic = 2 * (m$fit$objective + length(m$fit$par)),
    std_dev = I(sort(unlist(lapply(parts, attr, "stddev")))),
    predicted = head(predicted$fit, 8), predicted_error = head(predicted$se.fit, 8)
  )
}
cases <- list(
  laplace("y ~ x + f + (1 | a)", "binomial", "logit"),
  laplace("y ~ x + (1 | a)", "binomial", "cloglog"),
  laplace("y ~ x + (1 + x | a)", "binomial", "probit"),
  laplace("cbind(s, m - s) ~ x + f + (1 + x | a)", "binomial", "logit"),
  laplace("cbind(s, m - s) ~ x + (1 + x || a)", "binomial", "logit"),
  laplace("cbind(s, m - s) ~ x + (1 | a / c)", "binomial", "logit"),
  laplace("cbind(s, m - s) ~ x + (1 | b) + (1 + x | a) + (1 | a:c)", "binomial", "logit"),
  laplace("k ~ x + offset(log(t)) + (1 | a) + (1 | b)", "poisson", "log"),
  laplace("k ~ x + (0 + f | a)", "poisson", "log"),
  laplace("k ~ x + offset(log(t)) + (1 | a)", "negative_binomial", "log"),
  laplace("k ~ x + offset(log(t)) + (1 + x | a) + (1 | b)", "negative_binomial", "log")
)

exact <- glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-9))
for (points in c(2, 3, 25)) {
  m <- glmer(y ~ x + f + (1 | a), d, binomial, control = exact, nAGQ = points)
  cases[[length(cases) + 1]] <- list(
    formula = "y ~ x + f + (1 | a)", family = "binomial", link = "logit", quadrature = points,
    estimate = fixef(m), std_error = sqrt(diag(as.matrix(vcov(m)))),
    log_likelihood = as.numeric(logLik(m)), aic = AIC(m), std_dev = I(getME(m, "theta"))
  )
}

slopes <- glmer(cbind(s, m - s) ~ x + (1 + x | a) + (1 | b), d, binomial, control = exact)
effects <- as.data.frame(ranef(slopes))
tmb <- glmmTMB(cbind(s, m - s) ~ x + (1 + x | a) + (1 | b), d, family = binomial, control = tight)
ends <- confint(tmb, "theta_")
counts <- glmmTMB(k ~ x + (1 | a), d, family = nbinom2, weights = w, control = tight)
dropped <- drop1(glmmTMB(y ~ x + f + (1 | a), d, family = binomial), test = "Chisq")

jsonlite::write_json(list(
  rows = lapply(d, function(column) if (is.factor(column)) type.convert(column, as.is = TRUE) else column),
  cases = cases,
  effects = list(estimate = effects$condval, std_error = effects$condsd),
  components = list(
    table = unname(ends[grep("Std.Dev", rownames(ends)), c(3, 1, 2)]),
    correlation = attr(VarCorr(tmb)$cond$a, "correlation")[1, 2]
  ),
  weighted = list(
    estimate = fixef(counts)$cond, log_likelihood = -counts$fit$objective, theta = sigma(counts),
    theta_std_error = sigma(counts) * sqrt(vcov(counts, full = TRUE)[3, 3])
  ),
  drop1 = dropped$LRT[-1]
), "mixed.json", digits = 10, auto_unbox = TRUE)
