# Writes report.json: mice's pooled estimates, and crude ones. Run it from this folder.
d <- read.csv("sample.csv")
tight <- glm.control(epsilon = 1e-14)

# Five copies that differ in the x of their first 40 rows, as imputations would.
copies <- lapply(1:5, function(i) transform(d, x = replace(x, 1:40, x[40 * (i - 1) + 1:40])))
pooled <- function(fit) {
  found <- mice::pool(lapply(copies, fit))
  table <- summary(found, conf.int = TRUE)
  cbind(as.matrix(table[c("estimate", "std.error", "statistic", "p.value", "2.5 %", "97.5 %", "df")]),
        found$pooled$fmi)
}
crude <- function(formula, rows) {
  fit <- glm(formula, poisson, transform(d, z = replace(z, 1:30, NA)), control = tight)
  cbind(coef(summary(fit))[rows, , drop = FALSE], nobs(fit))
}
jsonlite::write_json(list(
  pool_binomial = pooled(function(e) glm(y ~ x + z + g, binomial, e, control = tight)),
  pool_gaussian = pooled(function(e) lm(cost ~ x + z + g, e)),
  screen = rbind(
    crude(k ~ x + offset(log(t)), 2), crude(k ~ z + offset(log(t)), 2),
    crude(k ~ x * z + offset(log(t)), 4)
  )
), "report.json", digits = 12)
