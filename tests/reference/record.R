# Draws the sample data and records what R computes from it, so that the tests need no R.
#
#     cd tests/reference && Rscript record.R
#
# Writes sample.csv, new_rows.csv and expected.json. Needs MASS, nnet, sandwich, car, pROC,
# marginaleffects, brglm2, numDeriv and jsonlite. A case is a formula, the options of the same
# pdlogit call, and named results; test_against_r.py says how pdlogit gives each result.

suppressPackageStartupMessages({
  library(splines)
  library(sandwich)
  library(marginaleffects)
  library(brglm2)
})
options(marginaleffects_numDeriv = list(method = "Richardson", method.args = list(d = 0.01)))

# Data ---------------------------------------------------------------------------------------------

set.seed(20)
n <- 200
d <- data.frame(
  x = round(rnorm(n), 3), z = round(runif(n, 1, 5), 3), t = round(runif(n, 1, 4), 2),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("u", "v"), n, TRUE),
  w = sample(4, n, TRUE), off = round(runif(n, -0.3, 0.3), 2), year = sample(1990:2020, n, TRUE),
  site = sample(15, n, TRUE), wave = sample(6, n, TRUE), trials = sample(3:9, n, TRUE)
)
eta <- with(d, 0.8 * x - 0.3 * z + 0.7 * (g == "b") + 0.6)
rate <- with(d, 2 + 0.6 * z + 0.3 * x + (g == "b"))
d <- within(d, {
  y <- rbinom(n, 1, plogis(eta))
  risk <- rbinom(n, 1, 0.15 + 0.06 * z)                  # well inside 0 to 1 under any link
  edge <- rbinom(n, 1, pmin(1, pmax(0, 0.4 * z - 0.65))) # reaches both 0 and 1
  wins <- rbinom(n, trials, plogis(eta))
  losses <- trials - wins
  share <- wins / trials
  k <- rpois(n, rate)
  burst <- rnbinom(n, mu = rate, size = 3)
  scarce <- rpois(n, pmax(0, z - 2))
  cost <- round(rgamma(n, 6, 6 / rate), 3)
  o <- cut(eta + rlogis(n), c(-Inf, -0.8, 0.8, Inf), c("low", "mid", "high"))
  gappy <- replace(t, seq(3, n, 11), NA)
  total <- x + 2 * z
  twin <- round(x + 1e-5 * rnorm(n), 8)
})
write.csv(d, "sample.csv", row.names = FALSE, quote = FALSE, na = "")

# The first and last rows lie outside the range of x and z, so splines must extrapolate.
new <- data.frame(
  x = c(-4, -0.5, 0.2, 1, 4), z = c(0.5, 1.7, 3, 4.4, 6), t = c(1, 2, 3, 4, 5),
  g = c("c", "a", "b", "c", "a"), h = c("v", "u", "v", "u", "v"), w = c(1, 2, 3, 4, 1),
  off = c(0.1, 0, -0.2, 0.3, 0), gappy = c(1, 2, NA, 3, 4)
)
new$total <- new$x + 2 * new$z
write.csv(new, "new_rows.csv", row.names = FALSE, quote = FALSE, na = "")

d <- read.csv("sample.csv", stringsAsFactors = TRUE)
d$o <- factor(d$o, c("low", "mid", "high"))
new <- read.csv("new_rows.csv", stringsAsFactors = TRUE)

# Fitting to full precision ------------------------------------------------------------------------

# glm() reports errors from its last step but one, and a small epsilon blinds it to aliasing.
# So keep the default epsilon and refit from the solution until nothing moves.
exact <- function(formula, family, data = d, start = NULL, ...) {
  for (i in 1:500) {
    m <- suppressWarnings(do.call(glm, list(formula, family, data, start = start, ...)))
    b <- replace(coef(m), is.na(coef(m)), 0)
    if (i > 1 && max(abs(m$linear.predictors - before)) < 1e-13 * max(1, abs(b))) return(m)
    start <- b
    before <- m$linear.predictors
  }
  stop("no convergence: ", deparse(formula))
}

r_family <- function(family, link) {
  make <- get(if (family == "gamma") "Gamma" else family)
  if (is.null(link)) make() else make(link)
}

negative_binomial <- function(formula, link, start) {
  m <- exact(formula, MASS::negative.binomial(1, link), start = start)
  for (i in 1:30) {
    score <- function(a) sum(digamma(a + m$y) - digamma(a) + log(a / (a + m$fitted.values)) +
                               (m$fitted.values - m$y) / (a + m$fitted.values))
    theta <- uniroot(score, c(0.5, 50), tol = 1e-14)$root
    m <- exact(formula, MASS::negative.binomial(theta, link), start = coef(m))
  }
  do.call(MASS::glm.nb, list(formula, d, link = link, start = coef(m), init.theta = theta))
}

# Results of a glm ---------------------------------------------------------------------------------

estimated <- function(m) {
  family(m)$family %in% c("gaussian", "Gamma", "quasibinomial", "quasipoisson")
}
freedom <- function(m) if (estimated(m)) m$df.residual else Inf
test_of <- function(m) if (estimated(m)) "F" else "Chisq"
plain <- function(x) unname(as.matrix(x))

wald_table <- function(b, v, df = Inf) {
  se <- sqrt(diag(v))
  half <- qt(0.975, df) * se
  cbind(b, se, b / se, 2 * pt(-abs(b / se), df), b - half, b + half)
}

term_tests <- function(table, df, deviance, statistic) {
  table <- table[-1, ]
  cbind(table[[df]], table[[deviance]], table[[statistic]], table[[ncol(table)]])
}

# Both ends of the interval where drop(), the rise in deviance, reaches the cut.
solve_interval <- function(drop, estimate, se, cut) {
  sapply(c(-1, 1), function(side) {
    uniroot(function(b) drop(b) - cut, estimate + side * c(1, 3) * se, tol = 1e-12)$root
  })
}

effects <- function(table, term) table[table$term == term, c("estimate", "std.error")]
test_row <- function(statistic, df) c(statistic, df, pchisq(statistic, df, lower.tail = FALSE))
hypothesis_row <- function(m, ...) {
  row <- car::linearHypothesis(m, ..., test = test_of(m))[2, ]
  c(row[[test_of(m)]], row$Df, row[[ncol(row)]])
}

results <- list(
  tidy = function(m) wald_table(coef(m), vcov(m), freedom(m)),
  vcov = function(m) vcov(m),
  deviances = function(m) {
    c(nobs(m), m$rank, m$df.null, m$df.residual, m$null.deviance, m$deviance, summary(m)$dispersion)
  },
  likelihood = function(m) c(logLik(m), AIC(m), BIC(m)),
  theta = function(m) m$theta,
  null_test = function(m) {
    df <- m$df.null - m$df.residual
    statistic <- (m$null.deviance - m$deviance) / summary(m)$dispersion
    c(statistic / if (estimated(m)) df else 1, df,
      pf(statistic / df, df, freedom(m), lower.tail = FALSE))
  },
  r_squared = function(m) {
    s <- summary(do.call(lm, list(formula(m), d, weights = m$prior.weights)))
    c(s$r.squared, s$adj.r.squared, s$sigma)
  },
  new_rows = function(m) suppressWarnings(predict(m, new)),
  residuals = function(m) {
    sapply(c("deviance", "pearson", "response", "working"), function(type) residuals(m, type)[1:6])
  },
  influence = function(m) cbind(hatvalues(m), cooks.distance(m), rstandard(m))[1:6, ],
  interval = function(m) {
    p <- predict(m, d[1:4, ], se.fit = TRUE)
    ends <- family(m)$linkinv(p$fit + outer(qt(0.975, freedom(m)) * p$se.fit, c(-1, 1)))
    cbind(family(m)$linkinv(p$fit), abs(family(m)$mu.eta(p$fit)) * p$se.fit, t(apply(ends, 1, sort)))
  },
  anova = function(m) {
    table <- anova(m, test = test_of(m))
    term_tests(table, "Df", "Resid. Dev", if (estimated(m)) "F" else "Deviance")
  },
  drop1 = function(m) {
    m$control$epsilon <- 1e-14
    table <- drop1(m, test = test_of(m))
    term_tests(table, "Df", "Deviance", if (estimated(m)) "F value" else "LRT")
  },
  profile = function(m) {
    X <- model.matrix(m)
    base <- if (is.null(m$offset)) 0 else m$offset
    t(sapply(seq_len(ncol(X)), function(j) {
      drop <- function(b) {
        rest <- glm.fit(X[, -j, drop = FALSE], m$y, m$prior.weights, offset = base + b * X[, j],
                        family = family(m), control = list(epsilon = 1e-14, maxit = 200))
        (rest$deviance - m$deviance) / summary(m)$dispersion
      }
      c(solve_interval(drop, coef(m)[j], sqrt(vcov(m)[j, j]), qf(0.95, 1, freedom(m))),
        pf(drop(0), 1, freedom(m), lower.tail = FALSE))
    }))
  },
  wald_single = function(m) {
    contrast <- (names(coef(m)) == "x") - 2 * (names(coef(m)) == "z")
    hypothesis_row(m, contrast, 1)
  },
  wald_joint = function(m) {
    hypothesis_row(m, c("gb = gc", "x = 0.5"))
  },
  lr_against_x = function(m) {
    small <- exact(update(formula(m), . ~ x), family(m))
    test_row(small$deviance - m$deviance, small$df.residual - m$df.residual)
  },
  vif = function(m) car::vif(m)[, c("Df", "GVIF")],
  effect_of_x = function(m) {
    effects(avg_slopes(m, newdata = d, variables = "x", wts = weights(m)), "x")
  },
  effect_of_g = function(m) effects(avg_comparisons(m, variables = "g", wts = weights(m)), "g"),
  ratio_of_g = function(m) {
    effects(avg_comparisons(m, variables = "g", comparison = "ratioavg"), "g")
  },
  effect_at_mean = function(m) effects(slopes(m, data.frame(x = mean(d$x), z = mean(d$z))), "x"),
  effect_at_values = function(m) effects(slopes(m, data.frame(x = 1, z = 2)), "x"),
  contrasts_of_g = function(m) {
    is <- function(name) names(coef(m)) == name
    L <- rbind(is("gb"), is("gc"), is("gc") - is("gb"))
    table <- wald_table(abs(drop(L %*% coef(m))), L %*% vcov(m) %*% t(L), freedom(m))
    cbind(table[, 1:2], p.adjust(table[, 4], "holm"))[order(table[, 1]), ]
  },
  pearson = function(m) test_row(sum(residuals(m, "pearson")^2), m$df.residual),
  deviance = function(m) test_row(m$deviance, m$df.residual),
  hosmer = function(m) {
    decile <- cut(fitted(m), quantile(fitted(m), 0:10 / 10), include.lowest = TRUE)
    observed <- rowsum(cbind(m$y, 1 - m$y), decile)
    expected <- rowsum(cbind(fitted(m), 1 - fitted(m)), decile)
    test_row(sum((observed - expected)^2 / expected), 8)
  },
  scores = function(m) {
    curve <- pROC::roc(m$y, round(fitted(m), 12), direction = "<", levels = 0:1)
    c(curve$auc, max(curve$sensitivities + curve$specificities - 1),
      m$deviance / (2 * n), mean((m$y - fitted(m))^2))
  }
)

# Cases --------------------------------------------------------------------------------------------

cases <- list()
record <- function(name, formula, options, expected, warning = NULL) {
  stopifnot(is.null(cases[[name]]))
  cases[[name]] <<- list(
    formula = formula, options = options, warning = warning, expected = lapply(expected, function(v) {
      if (is.null(dim(v))) I(unname(v)) else plain(v)
    })
  )
}

fit_glm <- function(formula, family, link = NULL, weights = NULL, weight_type = NULL,
                    offset = NULL, exposure = NULL, ..., start = NULL) {
  if (!is.null(offset)) formula <- sprintf("%s + offset(%s)", formula, offset)
  if (!is.null(exposure)) formula <- sprintf("%s + offset(log(%s))", formula, exposure)
  formula <- as.formula(formula)
  if (family == "negative_binomial") return(negative_binomial(formula, link, start))
  if (identical(weight_type, "frequency")) {
    return(exact(formula, r_family(family, link), d[rep(1:n, d[[weights]]), ]))
  }
  exact(formula, r_family(family, link), start = start, weights = if (!is.null(weights)) d[[weights]])
}

case <- function(name, formula, wanted, family = "binomial", ..., start = NULL) {
  m <- fit_glm(formula, family, ..., start = start)
  record(name, formula, list(family = family, ...), lapply(results[wanted], function(f) f(m)),
         if (anyNA(coef(m))) "AliasWarning")
}

basics <- c("tidy", "deviances", "new_rows")
rows <- c("residuals", "influence", "interval")
tests <- c("null_test", "anova", "drop1")

for (right in c(
  "1", "x * g", "g * h", "g:h", "g + g:h", "x:g", "x:z + x:g", "x:g + h", "x:g:h", "g:h + h",
  "0 + g + h", "x + g - 1", "0 + g:h", "0 + x:g + h", "0 + x", "g / x", "g / h", "(g + h) / x",
  "(x + g + h)^2", "x * g * h - x:g:h", "poly(x, 3)", "poly(z, 2) * h", "poly(z, 2, raw = TRUE)",
  "bs(z, df = 5)", "bs(z, knots = c(2, 3.5), degree = 2)", "ns(z, 3)", "ns(x, knots = c(-1, 1))",
  "scale(z) + scale(x, scale = FALSE)", "relevel(g, ref = 'c') * x", "factor(w)",
  "C(g, contr.sum) * h", "C(g, contr.helmert)", "C(g, contr.poly)",
  "log(z) + sqrt(t) + I(x^2) + abs(x)", "I(x > 0 & z < 4) + I(g %in% c('a', 'c'))",
  "gappy + scale(x) + ns(z, 2)", "x + z + total + g", "total + x + z"
)) case(paste("columns:", right), paste("y ~", right), basics)

# R learns these anew from new rows, so only the fit is compared.
for (right in c("cut(z, 3)", "cut(z, c(0, 2, 3.5, 5))", "gappy + I(z - mean(z))",
                "I((z - median(z)) / sd(z)) + I((x - min(x)) / max(x))")) {
  case(paste("columns:", right), paste("y ~", right), c("tidy", "deviances"))
}

families <- list(
  binomial = list("risk", c("logit", "probit", "cloglog", "log", "identity")),
  quasibinomial = list("risk", c("logit", "probit", "cloglog", "log", "identity")),
  gaussian = list("cost", c("identity", "log")),
  poisson = list("k", c("log", "identity", "sqrt")),
  quasipoisson = list("burst", c("log", "identity", "sqrt")),
  negative_binomial = list("burst", c("log", "identity", "sqrt")),
  gamma = list("cost", c("inverse", "log", "identity"))
)
for (family in names(families)) for (link in families[[family]][[2]]) {
  response <- families[[family]][[1]]
  wanted <- c(basics, rows, if (!startsWith(family, "quasi")) "likelihood",
              if (family == "negative_binomial") "theta" else "null_test")
  case(paste(family, link), paste(response, "~ x + z + g"), wanted, family, link = link,
       start = c(make.link(link)$linkfun(mean(d[[response]])), 0, 0, 0, 0))
}
case("gaussian logit", "y ~ x + z + g", c(basics, rows, "likelihood"), "gaussian", link = "logit",
     start = rep(0, 5))

for (model in list(c("binomial", "y"), c("gaussian", "cost"), c("poisson", "k"), c("gamma", "cost"))) {
  formula <- paste(model[2], "~ x * g + z")
  wanted <- c("tidy", "deviances", "likelihood", tests)
  case(paste(model[1], "precision weights"), formula, c(wanted, rows), model[1], weights = "w")
  case(paste(model[1], "frequency weights"), formula, wanted, model[1], weights = "w",
       weight_type = "frequency")
}
whole <- c(basics, rows, tests, "likelihood")
case("binomial offset", "y ~ x + g", c(whole, "profile"), offset = "off")
case("poisson exposure", "k ~ x + g", c(whole, "profile"), "poisson", exposure = "t")
case("offset without intercept", "k ~ 0 + z + offset(log(t))", c(basics, "likelihood"), "poisson")
case("successes and failures", "cbind(wins, losses) ~ x + g", c(whole, "pearson", "deviance"))
case("proportions", "share ~ x + g", whole, weights = "trials")
case("overdispersed proportions", "cbind(wins, losses) ~ z + h", c(basics, rows, "anova"),
     "quasibinomial")
case("least squares", "cost ~ x * g + z", c("r_squared", tests, "vcov"), "gaussian")
case("weighted least squares", "cost ~ x + z", "r_squared", "gaussian", weights = "w")
case("uncentred least squares", "cost ~ 0 + x + z", c("r_squared", "null_test"), "gaussian")

case("calendar years", "y ~ year + I(year^2)", c("tidy", "deviances"))
case("near twins", "y ~ x + twin + z", c("tidy", "deviances"))
case("raw powers", paste("cost ~", paste0("I(z^", 1:8, ")", collapse = " + ")),
     c("tidy", "deviances"), "gaussian")

inference <- c("vcov", tests, "profile", "wald_single", "wald_joint", "vif", "contrasts_of_g",
               "effect_of_x", "effect_of_g")
case("logit inference", "y ~ x + z + g", c(inference, "lr_against_x", "ratio_of_g", "hosmer", "scores"))
case("probit inference", "y ~ x + z + g", inference, link = "probit")
case("poisson inference", "k ~ x + z + g", c(inference, "lr_against_x", "pearson", "deviance"), "poisson")
case("gamma inference", "cost ~ x + z + g", inference, "gamma", link = "log")
case("tied scores", "y ~ g + h", "scores")
case("effects through terms", "y ~ g * x + I(x^2) + x:log(z)", c("effect_of_x", "effect_of_g"))
# marginaleffects 0.32 gives a slope of zero through ns(), so this one is differenced directly.
m <- fit_glm("y ~ ns(x, 3) + g", "binomial")
slope <- function(b) {
  m$coefficients <- b
  at <- function(step) mean(predict(m, transform(d, x = x + step), type = "response"))
  (at(1e-4) - at(-1e-4)) / 2e-4
}
gradient <- numDeriv::grad(slope, coef(m), method.args = list(d = 0.01))
record("effects through a spline", "y ~ ns(x, 3) + g", list(family = "binomial"), list(
  effect_of_x = cbind(slope(coef(m)), sqrt(drop(gradient %*% vcov(m) %*% gradient))),
  effect_of_g = results$effect_of_g(m)))
case("weighted effects", "y ~ g * x", c("effect_of_x", "effect_of_g"), weights = "w")
case("effects at a point", "y ~ x * z", c("effect_at_mean", "effect_at_values"))

# Robust and clustered errors ----------------------------------------------------------------------

clusterings <- list("one-way" = "site", "two-way" = c("site", "wave"), "few clusters" = c("wave", "h"))
clustered <- function(m, b, columns) {
  v <- vcovCL(m, d[columns], type = "HC0", fix = TRUE)
  wald_table(b, v, min(sapply(d[columns], function(column) length(unique(column)))) - 1)
}

for (model in list(
  list("y ~ x + z + g", family = "binomial", link = "logit"),
  list("y ~ x + z + g", family = "binomial", link = "probit"),
  list("cost ~ x + z + g", family = "gaussian", link = "identity", weights = "w"),
  list("burst ~ x + z + g", family = "poisson", link = "log")
)) {
  m <- do.call(fit_glm, model)
  name <- paste(model$family, model$link)
  for (type in paste0("HC", 0:3)) {
    record(paste(name, type), model[[1]], c(model[-1], cov = type),
           list(tidy = wald_table(coef(m), vcovHC(m, type), freedom(m))))
  }
  for (way in names(clusterings)) {
    record(paste(name, way), model[[1]], c(model[-1], list(cluster = clusterings[[way]])),
           list(tidy = clustered(m, coef(m), clusterings[[way]])),
           if (way != "one-way") "InferenceWarning")
  }
}
m <- fit_glm("y ~ x + g", "quasibinomial", weights = "t")
record("sampling weights", "y ~ x + g", list(weights = "t", weight_type = "sampling"),
       list(tidy = wald_table(coef(m), vcovHC(m, "HC1"))))

# Maxima on the boundary ---------------------------------------------------------------------------

# constrOptim() only nears the boundary, but shows which end of z lies on it. The line through
# that point is then fitted exactly.
boundary <- function(response, family, link, lower, upper, start, end, eta) {
  f <- r_family(family, link)
  y <- d[[response]]
  deviance <- function(b) sum(f$dev.resids(y, f$linkinv(b[1] + b[2] * d$z), 1))
  ends <- cbind(1, range(d$z))
  near <- constrOptim(start, deviance, NULL, rbind(ends, -ends), rep(c(lower, -upper), each = 2),
                      mu = 1e-8, control = list(reltol = 1e-14, maxit = 5000))
  rest <- data.frame(y = y, u = d$z - end)[d$z != end, ]
  slope <- if (length(end) == 2) diff(eta) / diff(end) else
    coef(exact(y ~ 0 + u, f, rest, near$par[2], offset = rep(eta, nrow(rest))))
  b <- c(eta[1] - slope * end[1], slope)
  stopifnot(abs(b - near$par) < 1e-3)
  record(paste("boundary", family, link), paste(response, "~ z"), list(family = family, link = link),
         list(coefficients = b), "BoundaryWarning")
}
boundary("edge", "binomial", "log", -100, 0, c(-2, 0.1), max(d$z), 0)
boundary("edge", "binomial", "identity", 0, 1, c(0.3, 0.05), range(d$z), 0:1)
boundary("scarce", "poisson", "identity", 0, 100, c(0.5, 0.2), min(d$z), 0)

# Firth --------------------------------------------------------------------------------------------

firth <- function(formula, family) {
  formula <- as.formula(formula)
  glm(formula, family, d, method = "brglmFit", type = "AS_mean", epsilon = 1e-13, maxit = 5000,
      slowit = 0.3, start = rep(0, ncol(model.matrix(formula, d))))
}
for (model in list(
  c("firth logit", "y ~ x + z + g", "binomial"),
  c("firth separated", "I(z > 3) ~ z + x", "binomial"),
  c("firth grouped", "cbind(wins, losses) ~ x + g", "binomial"),
  c("firth poisson", "I(k * (g != 'c')) ~ x + g + offset(log(t))", "poisson")
)) {
  m <- firth(model[2], model[3])
  stopifnot(m$converged)
  record(model[1], model[2], list(family = model[3], method = "firth"), list(tidy = results$tidy(m)))
}

m <- firth("y ~ x", "binomial")
penalised <- function(b) {
  X <- model.matrix(m)
  p <- plogis(drop(X %*% b))
  -2 * sum(dbinom(d$y, 1, p, log = TRUE)) - log(det(crossprod(X, X * p * (1 - p))))
}
record("firth profile", "y ~ x", list(method = "firth"), list(profile = t(sapply(1:2, function(j) {
  drop <- function(b) {
    optimize(function(other) penalised(append(other, b, j - 1)), c(-3, 3), tol = 1e-10)$objective -
      penalised(coef(m))
  }
  c(solve_interval(drop, coef(m)[j], sqrt(vcov(m)[j, j]), qchisq(0.95, 1)), test_row(drop(0), 1)[3])
}))))

# Several outcomes ---------------------------------------------------------------------------------

# polr() and multinom() stop at about four digits, so Newton steps on the same likelihood finish
# the job. probabilities(b, data) gives a column per outcome.
polish <- function(b, probabilities, w) {
  by_row <- function(b) w * log(probabilities(b, d)[cbind(1:n, as.integer(d$o))])
  information <- function(b) -numDeriv::hessian(function(u) sum(by_row(b + (u - 1))), b * 0 + 1)
  rough <- b
  for (i in 1:3) b <- b + solve(information(b), colSums(numDeriv::jacobian(by_row, b)))
  stopifnot(abs(b - rough) < 1e-3)
  structure(class = "polished", list(
    b = b, v = solve(information(b)), scores = numDeriv::jacobian(by_row, b),
    deviance = -2 * sum(by_row(b))
  ))
}
estfun.polished <- function(x, ...) x$scores
bread.polished <- function(x, ...) n * x$v

outcomes <- function(name, formula, options, rough, probabilities, w, extra = NULL) {
  m <- polish(rough, probabilities, w)
  slope <- function(b) {
    moved <- function(step) probabilities(b, transform(d, x = x + step))
    colSums(w * (moved(1e-4) - moved(-1e-4))) / sum(w) / 2e-4
  }
  J <- numDeriv::jacobian(slope, m$b, method.args = list(d = 0.01))
  record(name, formula, options, c(extra, list(
    tidy = wald_table(m$b, m$v), deviance_and_aic = m$deviance + c(0, 2 * length(m$b)),
    probabilities = probabilities(m$b, new),
    effect_of_x = cbind(slope(m$b), sqrt(diag(J %*% m$v %*% t(J))))
  )))
  if (is.null(options$weights)) for (way in c("one-way", "two-way")) {
    record(paste(name, way), formula, c(options, list(cluster = clusterings[[way]])),
           list(tidy = clustered(m, m$b, clusterings[[way]])),
           if (way != "one-way") "InferenceWarning")
  }
}

# Brant (1990). car::poTest() fills both off-diagonal blocks with `between`, which is not symmetric.
brant <- function() {
  fits <- lapply(1:2, function(j) exact(as.formula(sprintf("as.integer(o) > %d ~ x + z + g", j)), binomial()))
  X <- model.matrix(fits[[1]])
  between <- vcov(fits[[1]]) %*%
    crossprod(X, X * fitted(fits[[2]]) * (1 - fitted(fits[[1]]))) %*% vcov(fits[[2]])
  v <- (vcov(fits[[1]]) + vcov(fits[[2]]) - between - t(between))[-1, -1]
  gap <- (coef(fits[[1]]) - coef(fits[[2]]))[-1]
  statistic <- drop(gap %*% solve(v, gap))
  test_row(statistic, length(gap))
}

design <- function(data) model.matrix(~ x + z + g, data)
softmax <- function(b, data) proportions(exp(cbind(0, design(data) %*% matrix(b, 5))), 1)
cumulative <- function(link, offset = 0) function(b, data) {
  eta <- drop(design(data)[, -1] %*% b[1:4]) + offset * data$off
  below <- make.link(link)$linkinv(outer(-eta, b[5:6], "+"))
  cbind(below, 1) - cbind(0, below)
}
polr_start <- function(formula, link, w) {
  m <- do.call(MASS::polr, list(formula, d, w, method = sub("logit", "logistic", link)))
  c(coef(m), m$zeta)
}

formula <- "o ~ x + z + g"
for (weighted in c(FALSE, TRUE)) {
  times <- if (weighted) d$w else rep(1, n)
  options <- if (weighted) list(weights = "w", weight_type = "frequency")
  suffix <- if (weighted) " frequency weights" else ""
  rough <- nnet::multinom(o ~ x + z + g, d, times, reltol = 1e-14, trace = FALSE)
  outcomes(paste0("multinomial", suffix), formula, c(list(family = "multinomial"), options),
           c(t(coef(rough))), softmax, times)
  for (link in if (weighted) "logit" else c("logit", "probit", "cloglog")) {
    outcomes(paste0("ordinal ", link, suffix), formula,
             c(list(family = "ordinal", link = link), options),
             polr_start(o ~ x + z + g, link, times), cumulative(link), times,
             if (link == "logit" && !weighted) list(brant = brant()))
  }
}
outcomes("ordinal offset", formula, list(family = "ordinal", offset = "off"),
         polr_start(o ~ x + z + g + offset(off), "logit", rep(1, n)), cumulative("logit", 1), rep(1, n))

# One case a line, so that a diff shows which one moved.
json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), na = "null", null = "null")
lines <- paste0(sapply(names(cases), json), ":", sapply(cases, json), collapse = ",\n")
writeLines(c("{", lines, "}"), "expected.json")
