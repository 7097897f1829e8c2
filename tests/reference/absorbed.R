# Records what fixest computes from sample.csv, for tests/estimators/absorbed/test_against_fixest.py.
#
#     cd tests/reference && Rscript absorbed.R

library(fixest)
d <- read.csv("sample.csv")
as_glm <- ssc(K.adj = FALSE, G.df = "conventional") # Only G / (G - 1), for each way of clustering.

case <- function(formula, family) {
  model <- feglm(as.formula(gsub(":", "^", formula)), d, family,
    fixef.rm = "infinite_coef", glm.tol = 1e-12, fixef.tol = 1e-11, notes = FALSE
  )
  list(
    formula = formula, family = family, estimate = unname(coef(model)),
    deviance = deviance(model), n_separated = nrow(d) - nobs(model),
    HC0 = unname(se(model, vcov = "hetero", ssc = ssc(K.adj = FALSE, G.adj = FALSE))),
    two_way = unname(se(model, vcov = ~ site + year, ssc = as_glm))
  )
}

jsonlite::write_json(list(
  case("cost ~ x + z | site + g:wave", "gaussian"),
  case("y ~ x + z | g:wave + h", "binomial"),
  case("scarce ~ x + t | site + g:h:wave", "poisson")
), "absorbed.json", digits = 11, auto_unbox = TRUE)
