"""The scales on which effects add up: the canonical links of Nelder and Wedderburn (1972)."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from pdcat._levels.codes import Array


class LinkFunction(ABC):
    """Ties a row's mean μ to its score η, the sum of its effects."""

    logarithmic = True  # an effect multiplies the odds or the rate
    sql: str  # μ in SQL, with a place for η

    @abstractmethod
    def score(self, mean: Array) -> Array:
        """η, given μ."""

    @abstractmethod
    def mean(self, score: Array) -> Array:
        """μ, given η."""

    @abstractmethod
    def slope(self, mean: Array) -> Array:
        """dμ / dη, which is a row's working weight."""

    def damped(self, step: Array) -> Array:
        """A Newton step as arcsinh(step). On a log scale a long one overshoots exponentially."""
        return np.arcsinh(step) if self.logarithmic else step


class Identity(LinkFunction):
    """Effects add up to the mean."""

    logarithmic, sql = False, "{}"

    def score(self, mean: Array) -> Array:
        """μ."""
        return mean

    def mean(self, score: Array) -> Array:
        """η."""
        return score

    def slope(self, mean: Array) -> Array:
        """1."""
        return np.ones_like(mean)


class Log(LinkFunction):
    """Effects add up to the log of the rate."""

    sql = "EXP({})"

    def score(self, mean: Array) -> Array:
        """Log μ."""
        return np.log(mean)

    def mean(self, score: Array) -> Array:
        """Exp η."""
        return np.exp(score)

    def slope(self, mean: Array) -> Array:
        """μ."""
        return mean


class Logit(LinkFunction):
    """Effects add up to the log-odds."""

    sql = "1 / (1 + EXP(-({})))"

    def score(self, mean: Array) -> Array:
        """log(μ / (1 - μ))."""
        return np.log(mean / (1 - mean))

    def mean(self, score: Array) -> Array:
        """1 / (1 + exp(-η))."""
        from scipy.special import expit

        return expit(score)

    def slope(self, mean: Array) -> Array:
        """μ (1 - μ)."""
        return mean * (1 - mean)
