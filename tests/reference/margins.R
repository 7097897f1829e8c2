# Records what marginaleffects and emmeans compute on sample.csv.
#
#     cd tests/reference && Rscript margins.R
#
# Writes margins.json. A case is a fit's formula and options, a call, and the estimates and errors
# in the order of pdlogit's rows. Needs MASS, nnet, sandwich, numDeriv and jsonlite too.

suppressPackageStartupMessages({
  library(splines)
  library(marginaleffects)
  library(emmeans)
})
options(marginaleffects_numDeriv = list(method = "Richardson", method.args = list(d = 0.01)))

d <- read.csv("sample.csv", stringsAsFactors = TRUE)
d$o <- factor(d$o, c("low", "mid", "high"))
d$treated <- as.numeric(d$h == "v")
tight <- glm.control(1e-13, 100)
cases <- list()

# `keys` sort R's rows, the slowest first.
record <- function(name, table, keys = NULL) {
  table <- as.data.frame(table)
  if (length(keys)) table <- table[do.call(order, unname(table[keys])), ]
  error <- if ("SE" %in% names(table)) table$SE else table$std.error
  cases[[name]] <<- list(estimate = I(table$estimate), std_error = I(error))
}
outcomes <- function(table) transform(as.data.frame(table), group = factor(group, levels(d$o)))

m <- glm(y ~ g * treated + x * z, binomial, d, control = tight)
record("as they are", avg_predictions(m))
record("two variables", avg_predictions(m, variables = list(g = levels(d$g), treated = 0:1)), c("g", "treated"))
record("quartiles", avg_predictions(m, variables = list(z = unname(quantile(d$z)))), "z")
record("by a column outside the model", avg_predictions(m, by = c("w", "g"), newdata = rbind(transform(d, g = "a"), transform(d, g = "b"), transform(d, g = "c"))), c("w", "g"))
record("on the treated", avg_comparisons(m, variables = "treated", by = "treated"), "treated")
record("slopes by group", avg_slopes(m, variables = "x", by = "g"), "g")
grid <- datagrid(model = m, z = c(2, 4), grid_type = "counterfactual")
record("slopes on a grid", avg_slopes(m, variables = "x", by = "z", newdata = grid), "z")
record("a change", avg_comparisons(m, variables = list(z = 2)))
record("log ratio", avg_comparisons(m, variables = "g", comparison = "lnratioavg"))
record("log odds ratio", avg_comparisons(m, variables = "g", comparison = "lnoravg"))
record("log ratio of a change", avg_comparisons(m, variables = list(z = 2), comparison = "lnratioavg"))
record("other rows", avg_predictions(m, variables = "g", newdata = d[d$x > 0, ]), "g")
record("clustered", avg_predictions(m, variables = "g", vcov = sandwich::vcovCL(m, ~site)), "g")
record("pairs in strata", contrast(emmeans(m, ~ g | treated), "revpairwise"))
record("two values in strata", contrast(emmeans(m, ~ treated | g), "revpairwise"))

m <- glm(y ~ g * x + h, binomial("probit"), d, control = tight)
record("pairs at the mean of a number", contrast(emmeans(m, ~g), "revpairwise"))
record("probit slope", avg_slopes(m, variables = "x"))

m <- glm(cbind(wins, losses) ~ g + x, binomial("cloglog"), d, control = tight)
record("trials", avg_predictions(m, variables = "g", wts = d$trials), "g")

m <- glm(k ~ g + ns(z, 3) + poly(x, 2) + offset(log(t)), poisson, d, control = tight)
record("counts", avg_predictions(m, variables = "g", newdata = d), "g")
record("spline and polynomial", avg_slopes(m, variables = c("x", "z"), newdata = d), "term")

m <- glm(cost ~ g + log(z), Gamma, d, control = tight)
record("inverse link", avg_slopes(m, variables = "z", by = "g"), "g")

m <- nnet::multinom(o ~ g + x, d, reltol = 1e-15, maxit = 1000, trace = FALSE, Hess = TRUE)
record("multinomial", outcomes(avg_predictions(m, variables = "g")), c("group", "g"))
record("multinomial slopes", outcomes(avg_slopes(m, variables = "x")), "group")

m <- MASS::polr(o ~ g + x, d, Hess = TRUE, control = list(reltol = 1e-15))
record("ordinal", outcomes(avg_predictions(m, variables = "g")), c("group", "g"))
record("ordinal slopes", outcomes(avg_slopes(m, variables = "x")), "group")

jsonlite::write_json(cases, "margins.json", digits = 10, pretty = TRUE)
