# R's values for tests/formula/test_against_r.py. From this folder: Rscript formulas.R
d <- read.csv("sample.csv", na.strings = c("", "NA"))
d$o <- factor(d$o, c("low", "mid", "high"))

expressions <- c(
  "10 * site %/% 3", "2 * site %% 3 * z", "-site %% 3", "-site %/% 4 + 1", "site %% 5 %/% 2",
  "z / site %/% 0.7", "site %% 2^2", "2^site %% 3", "-z^2", "z^-w^2", "2^-w * 3", "x - -z * +t",
  "x + site %in% c(1, 2)", "z * site %in% c(1, 2, 3)", "-site %in% c(-1, -2)",
  "!site %in% c(1, 2)", "!x > 0 & z < 3 | w == 2", "x + !w > 2", "(x > 0) == !z > 3",
  "ifelse(gappy > 2, x, -z)", "ifelse(x > 0, gappy, 0)", "ifelse(g == 'a', 1, ifelse(g == 'b', 2, z))",
  "pmin(x, 0)", "pmax(x, gappy - 3, -1)", "pmin(gappy, z, na.rm = TRUE)", "floor(x)", "ceiling(x)",
  "round(x)", "round(site / 2)", "round(site / 10 + 0.05, 1)", "round(z * 100, -1)",
  "as.numeric(o)", "as.numeric(x > 0)"
)
values <- sapply(expressions, \(e) as.numeric(eval(str2lang(e), d))[1:60], simplify = FALSE)

formulas <- c(
  "y ~ interaction(o, h)", "y ~ interaction(w, h, sep = '_')", "y ~ as.factor(wave) + x",
  "y ~ ifelse(x > 0, 'up', 'Down')", "y ~ C(factor(site), contr.poly)"
)
fits <- sapply(formulas, \(f) unname(coef(glm(as.formula(f), gaussian, d))), simplify = FALSE)

jsonlite::write_json(list(values = values, fits = fits), "formulas.json", digits = 12, na = "null")
