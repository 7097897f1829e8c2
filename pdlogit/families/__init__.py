"""Families and links. A new family is one small class, and an entry in FAMILIES."""

from pdlogit.families.categorical import Multinomial, Ordinal
from pdlogit.families.exponential import (
    Binomial,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Poisson,
    QuasiBinomial,
    QuasiPoisson,
)
from pdlogit.families.family import Family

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
        Multinomial,
        Ordinal,
    )
}
