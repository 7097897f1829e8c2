"""What random effects need of a family: more derivatives of its loss than Newton's method does."""

from __future__ import annotations

from abc import abstractmethod

from pdlogit.arrays import Array
from pdlogit.families.exponential import Exponential


class Mixable(Exponential):
    """Its methods hold under the `random_links`, where the loss is convex on the whole line."""

    @abstractmethod
    def derivatives(self, y: Array, eta: Array, order: int) -> list[Array]:
        """The first `order` derivatives of the loss in eta, up to the fourth. Each is new."""

    @abstractmethod
    def latent_variance(self, mean: float) -> float:
        """A row's own variance on the scale of the link, for the intraclass correlation."""

    def row_loss(self, y: Array, eta: Array) -> Array:
        """Half the unit deviance. `eta` may have leading axes."""
        return self.evaluate(y, eta, False).loss
