# Records glmnet's fits to the sample, with a column for every level.
#
#     cd tests/reference && Rscript penalised.R

suppressPackageStartupMessages(library(glmnet))
d <- read.csv("sample.csv", stringsAsFactors = TRUE)
d$o <- factor(d$o, c("low", "mid", "high"))
x <- makeX(d[c("x", "z", "t", "year", "g", "h")])
folds <- (seq_len(nrow(d)) - 1) %% 5 + 1

case <- function(response, family, alpha, offset = NULL) {
  net <- function(f, ...) {
    f(x, d[[response]], family = family, alpha = alpha, weights = d$w, offset = offset,
      control = list(thresh = 1e-14, maxit = 1e7), ...)
  }
  first <- net(glmnet, nlambda = 3, lambda.min.ratio = 0.5)$lambda[1]
  cv <- net(cv.glmnet, foldid = folds, lambda = first * 1e-4^(0:99 / 99))
  means <- function(s) c(t(drop(predict(cv, x[1:5, ], s = s, type = "response", newoffset = offset[1:5]))))
  list(
    response = response, family = family, l1_ratio = alpha, offset = !is.null(offset),
    strength = cv$lambda, cv_deviance = cv$cvm, cv_std_error = cv$cvsd,
    deviance = deviance(cv$glmnet.fit) / sum(d$w),
    chosen = list(cv = cv$lambda.min, `1se` = cv$lambda.1se),
    means = list(cv = means("lambda.min"), `1se` = means("lambda.1se"))
  )
}

cases <- list(
  lasso = case("y", "binomial", 1),
  ridge = case("y", "binomial", 0),
  counts = case("k", "poisson", 0.5, d$off),
  outcomes = case("o", "multinomial", 1),
  amounts = case("cost", "gaussian", 1),
  amounts_ridge = case("cost", "gaussian", 0)
)
lines <- sapply(cases, jsonlite::toJSON, digits = I(9), auto_unbox = TRUE)
writeLines(c("{", paste0('"', names(cases), '": ', lines, collapse = ",\n"), "}"), "penalised.json")
