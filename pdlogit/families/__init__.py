"""Families and links. A new family is one small class, and an entry in FAMILIES."""

from pdlogit.families.binomial import Binomial, QuasiBinomial
from pdlogit.families.categorical import Multinomial, Ordinal
from pdlogit.families.continuous import Gamma, Gaussian
from pdlogit.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from pdlogit.families.family import Family
from pdlogit.families.tweedie import Tweedie

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Binomial,
        QuasiBinomial,
        Gaussian,
        Poisson,
        QuasiPoisson,
        NegativeBinomial,
        Gamma,
        Tweedie,
        Multinomial,
        Ordinal,
    )
}
