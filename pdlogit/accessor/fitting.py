"""The accessor's calls that fit. Each spells out its options, so that editors complete them."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from typing import TYPE_CHECKING, Any

from pdlogit.accessor.base import Accessor
from pdlogit.errors import GlmError, brief
from pdlogit.frame.source import source_of
from pdlogit.messages import suggestion

if TYPE_CHECKING:
    from pdlogit.fit import Fit


class FittingMethods(Accessor):
    def _fit(self, arguments: dict[str, Any], **fixed: Any) -> Fit:
        from pdlogit.api import fit

        return fit(source_of(self._frame), **call_options(arguments, fixed))

    @brief
    def fit(
        self,
        formula: str,
        family: str = "binomial",
        *,
        link: str | None = None,
        event: Any = None,
        baseline: Any = None,
        power: float | None = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        exposure: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        method: str = "mle",
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        conditional_on: Any = None,
        quadrature: int | None = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Fit a generalized linear model from an R formula, leaving out incomplete rows.

        Families and their links, the default first:
            binomial, quasibinomial                   logit, probit, cloglog, log, identity
            gaussian                                  identity, log, logit
            poisson, quasipoisson, negative_binomial  log, identity, sqrt
            gamma                                     inverse, log, identity
            tweedie                                   log
            multinomial                               logit
            ordinal                                   logit, probit, cloglog

        The model:
            link         one of the family's
            event        the value of a binary response whose probability is modelled
            baseline     the outcome that a multinomial fit compares the others with
            power        of the tweedie family's variance, between 1 and 2 (1.5)
            offset       a column that is added to the linear predictor
            exposure     a column whose log is added, for log and cloglog links
            context      a dict of values and functions for the formula to use

        The rows:
            weights      a column
            weight_type  "precision" (R's; the default), "frequency" or "sampling"
            missing      "drop" incomplete rows (the default), or "fill" the predictors' gaps
            by           columns: one model is fitted to each group

        The errors:
            cov          "model" (the default), or "HC0" to "HC3" for robust errors
            cluster      one or two columns, for clustered errors
            strata, fpc, subset   columns that describe a survey, with sampling weights

        The estimator:
            method       "mle" (the default), or "firth" for logit and log-Poisson fits
            penalty      "ridge", "lasso" or "elastic_net", which takes l1_ratio (0.5)
            strength     of the penalty: a number, "cv" (the default) or "1se"
            folds        for that choice: a number (10), or a column of labels
            unpenalized  terms that the penalty leaves alone
            conditional_on   a column of matched sets, for a conditional logit
            quadrature   points for a random intercept: 1 is Laplace's approximation
            progress     False hides the bar that appears after two seconds

        In the formula, `| a + b` absorbs factors, and `(1 | g)` is a random intercept.

        >>> students.glm.fit("hours ~ passed", "gamma", link="log").coef.round(3)
        term
        Intercept    0.574
        passed       0.761
        Name: estimate, dtype: float64
        """
        return self._fit(locals())

    @brief
    def logit(
        self,
        formula: str,
        *,
        event: Any = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        method: str = "mle",
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        conditional_on: Any = None,
        quadrature: int | None = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Logistic regression from an R formula, such as "y ~ log(x) + group * dose".

        The response is 0/1, -1/+1, boolean, two labels, `cbind(successes, failures)`, or a
        proportion with its trials as `weights`. Incomplete rows are left out. Under separation
        the estimates that diverge are infinite, and a warning names them.

        `event` names the value whose probability is modelled. `method="firth"` and `penalty` keep
        estimates finite, and `conditional_on` names matched sets. `fit` lists all the options.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.tidy().round(3)
                term  estimate  std_error  statistic  p_value  conf_low  conf_high
        0  Intercept    -4.078      1.761     -2.316    0.021    -7.529     -0.626
        1      hours     1.505      0.629      2.393    0.017     0.272      2.737
        """
        return self._fit(locals(), family="binomial", link="logit")

    @brief
    def probit(
        self,
        formula: str,
        *,
        event: Any = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        quadrature: int | None = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Probit regression. Responses and options are those of `logit`, without Firth's method.

        >>> students.glm.probit("passed ~ hours").coef.round(3)
        term
        Intercept   -2.473
        hours        0.913
        Name: estimate, dtype: float64
        """
        return self._fit(locals(), family="binomial", link="probit")

    @brief
    def lpm(
        self,
        formula: str,
        *,
        event: Any = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """A linear probability model: least squares on a binary response, coded 0 and 1.

        Coefficients are changes in probability, and fitted values may leave 0 to 1. Options are
        those of `logit`, without Firth's method. `cov="HC1"` allows for the unequal variances.

        >>> students.glm.lpm("passed ~ hours", cov="HC1").coef.round(3)
        term
        Intercept   -0.154
        hours        0.235
        Name: estimate, dtype: float64
        """
        return self._fit(locals(), family="gaussian", link="identity", binary=True)

    @brief
    def poisson(
        self,
        formula: str,
        *,
        link: str | None = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        exposure: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        method: str = "mle",
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        quadrature: int | None = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Poisson regression of counts, with a log link unless `link` names another.

        `exposure` names a column of time or size at risk, which makes it a model of rates. `fit`
        lists the other options, and has the families for overdispersed counts.

        >>> df = pd.DataFrame({"n": [2, 4, 9, 15], "years": [1, 2, 1, 2], "old": [0, 0, 1, 1]})
        >>> np.exp(df.glm.poisson("n ~ old", exposure="years").coef).round(3)
        term
        Intercept    2.0
        old          4.0
        Name: estimate, dtype: float64
        """
        return self._fit(locals(), family="poisson")

    @brief
    def multinomial(
        self,
        formula: str,
        *,
        baseline: Any = None,
        weights: Any = None,
        weight_type: str = "precision",
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Regression of unordered outcomes: the log odds of each one against a baseline.

        `baseline` names that outcome, which is otherwise the first level. `fit` lists the other
        options. An offset is refused.

        >>> trips = students.assign(mode=["bus", "car", "bus", "walk", "car"] * 4)
        >>> trips.glm.multinomial("mode ~ hours", baseline="car").coef.round(3)
        outcome  term
        bus      Intercept    0.526
                 hours       -0.192
        walk     Intercept   -0.778
                 hours        0.029
        Name: estimate, dtype: float64
        """
        return self._fit(locals(), family="multinomial")

    @brief
    def ordinal(
        self,
        formula: str,
        *,
        link: str | None = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        exposure: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        subset: Any = None,
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        context: Mapping[str, Any] | None = None,
        progress: bool = True,
        **others: Any,
    ) -> Fit:
        """Regression of ordered outcomes: link(P(y <= k)) = cutpoint k - slopes * x.

        A positive slope favours higher outcomes. The response is a number or a `category`, whose
        order is used. `link` is "logit" (the default), "probit" or "cloglog". `fit` lists the
        other options.

        >>> marks = students.assign(mark=[1, 1, 2, 1, 2, 1, 3, 2, 2, 3] + [2, 3] * 5)
        >>> marks.glm.ordinal("mark ~ hours").coef.round(3)
        term
        hours    0.948
        1|2      0.801
        2|3      3.588
        Name: estimate, dtype: float64
        """
        return self._fit(locals(), family="ordinal")


def call_options(arguments: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    """A call's `others` are typos, or options that the fit will refuse with its reason."""
    others = arguments["others"]
    if others:
        known = signature(FittingMethods.fit).parameters.keys() - {"self", "family", "others"}
        if unknown := [name for name in others if name not in known]:
            raise TypeError(
                f"There is no option {unknown[0]!r}. {suggestion(unknown[0], sorted(known))}"
            )
    if "link" in fixed and others.get("link") not in (None, fixed["link"]):
        raise GlmError(
            f"This call's link is {fixed['link']}. For another, use df.glm.fit(link=...)."
        )
    named = {name: value for name, value in arguments.items() if name not in ("self", "others")}
    return named | others | fixed
