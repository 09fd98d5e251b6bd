"""The families of a target that is a number: an amount, and a rate per unit of exposure.

A row's amount or rate is scaled to u in [0, 1], and read as a fractional response (Papke and
Wooldridge 1996): u of the row's weight ω goes to a high column, and the rest to a low one. A
level's share of the high column is then its mean, so every algorithm for two classes applies. ω is
the row's weight w times its exposure e. Only the noise differs, and these sums give it:

=================== ================= ==========================================================
`mass`              Σ ω (1 - u, u)
`squares`           Σ w² e            the variance of a total, in units of one row's
`saturated`         Σ ω s(u)          the loss s that is left if each row is predicted exactly
`scatter_mass`      Σ ω² (1 - u, u)
`scatter_saturated` Σ ω² 2u (1 - u)
=================== ================= ==========================================================

A sum that belongs to neither column is halved between them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats import independence, shrinkage
from pdcat._stats.association import Measure
from pdcat._stats.bounds import gamma_interval, student
from pdcat._stats.criteria import BRIER, LEAST_SHARE, Criterion, beyond, held_out_score
from pdcat._stats.design_effects import as_weighted, variance_of_sums
from pdcat._stats.families import CLASSES, Family, Identity, Log
from pdcat._stats.independence import anova_p
from pdcat._stats.inference import level_variances
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

# An amount has a heavy tail if its variance rests on under this share of the rows; or on under
# this number of them, where that is under a tenth. For a normal amount it rests on a third.
HEAVY_TAIL_SHARE, HEAVY_TAIL_ROWS = 0.01, 5
# A sample of a skewed amount usually lacks its rarest values. A mean's upper bound allows for one
# that is so many times the typical one: the least whole number at which lognormal amounts and
# claim costs are covered in 94% of small samples.
UNSEEN_VALUE = 5


@dataclass(frozen=True)
class Amounts(Family):
    """What both families share. An amount or a rate is ``low + span * u``."""

    low: float
    span: float

    @abstractmethod
    def saturated(self, u: Array) -> Array:
        """s(u): the loss of predicting a row exactly."""

    @abstractmethod
    def variance_function(self, u: Array) -> Array:
        """How a row's variance depends on its mean, up to a factor: the dispersion."""

    @property
    def measures(self) -> dict[str, Measure]:
        """Tau alone."""
        return {"tau": self.tau}

    def check_classes(self, what: str, instead: str) -> None:
        """Refuse."""
        raise ValueError(f"{what} needs a target of classes, and this one is an amount. {instead}")

    def outcomes(self, tally: Tally, classes: Sequence[Any]) -> list[tuple[Any, Array]]:
        """Any exposure, and the mean."""
        exposure = [("exposure", tally["exposure"].sum(axis=1))] if self.has_exposure else []
        return [*exposure, ("mean", self.mean(tally.mass.T))]

    def predictions(self, shares: Array, classes: Any) -> Any:
        """The mean."""
        return self.mean(shares)

    def stability(self, fitted: Tally, mass: Array) -> float:
        """That of two normal distributions of the fitted variance."""
        shift = mass / mass.sum() - fitted.mass / fitted.mass.sum()
        return float(shift @ shift / self.variance(fitted))

    def is_mostly_zero(self, tables: Tables) -> Array:
        """A level of one row does not count."""
        x, (levels, _) = tables.x, tables.in_two_columns()
        is_zero = (self.low == 0) & (levels.mass[1] == 0) & (levels.rows.sum(axis=0) > 1)
        return x.sum_by_table(x.share * is_zero) > 0.5

    def state(self) -> dict[str, Any]:
        """Its name and its scale."""
        return {"name": type(self).__name__, **asdict(self)}

    def mean(self, mass: Array, event: int = 1) -> Array:
        """In the user's units."""
        return self.low + self.span * super().mean(mass)

    def shares(self, mean: Array, event: int = 1) -> Array:
        """From the user's units."""
        return super().shares((mean - self.low) / self.span)

    def scatter(self, shares: Array, tally: Tally) -> Array:
        """From the smaller column, which keeps its digits beside one huge value."""
        second, is_low = tally["scatter_mass"], shares[1] <= 0.5
        share, own = np.where(is_low, shares[1], shares[0]), np.where(is_low, second[1], second[0])
        error = 2 * (own * (1 - 2 * share) + share**2 * second.sum(axis=0))
        return beyond(error, tally["scatter_saturated"])

    def scatter_along(self, axis: Array, shares: Array, tally: Tally) -> Array:
        """All of it."""
        return self.scatter(shares, tally)

    def pseudo_count(self, tally: Tally) -> float:
        """The variance over the mean, which for rare counts is the u of one event."""
        return self.variance(tally) / 2 * float(ratio(tally.mass.sum(), tally.mass[1].sum()))

    def sampling_variances(self, tally: Tally) -> Array:
        """The pooled variance, or a level's own if that is larger, as it is with one huge value.

        What the variance function explains of a level's own is taken off, or a high rate would be
        shrunk for being high.
        """
        (own, dispersion), mass = self._within_variances(tally), tally.mass.sum(axis=0)
        at_own, at_overall = (
            self.variance_function(u)
            for u in (ratio(tally.mass[1], mass), tally.mass[1].sum() / mass.sum())
        )
        own = own - np.nan_to_num(dispersion) * tally.squares.sum(axis=0) * (at_own - at_overall)
        return np.maximum(ratio(2 * own, mass**2), super().sampling_variances(tally))

    def evidence(self, before: Array, after: Array, held_out: Tally, owner: Array) -> Array:
        """The loss saved, S, as a quasi-likelihood ratio: 2 S |E(S)| / Var(S), if `before` is true.

        That is the scale on which a log-likelihood ratio has its mean and variance. The variance
        is the larger of the model's and the sandwich estimate, so no heavy tail can shrink it.
        """

        def total(values: Array) -> Array:
            return np.bincount(owner, values)

        saved = self.criterion.loss(before) - self.criterion.loss(after)
        slopes, scatter = (saved[1] - saved[0]) ** 2, self.scatter(before, held_out)
        modelled = held_out.squares.sum(axis=0) * self.variance_function(before[1])
        dispersion = ratio(total(scatter), total(modelled))
        variance = np.maximum(total(slopes * scatter), total(slopes * modelled) * dispersion) / 2
        expected = total((saved * before).sum(axis=0) * held_out.mass.sum(axis=0))
        return total((saved * held_out.mass).sum(axis=0)) * ratio(-2 * expected, variance)

    def tau(self, tables: Tables) -> Array:
        """The share of the deviance that the levels' means remove: η², or D² for a rate."""
        x, (levels, overall) = tables.x, tables.in_two_columns()
        saved = x.sum_by_table(self.criterion.saving(overall, levels.mass / x.mass, levels.mass))
        return ratio(saved * (x.observed > 1), self.null_deviance(tables), np.nan).clip(0, 1)

    def tau_held_out(self, tables: Tables) -> Array:
        """The same, when each row is predicted from the others."""
        saved = self.held_out_saving(as_weighted(tables))
        return np.minimum(held_out_score(saved, self.null_deviance(tables)), 1)

    def null_deviance(self, tables: Tables) -> Array:
        """Of the two columns' totals."""
        totals = tables.cells.tally.sum_by(
            2 * tables.cells.table + tables.cells.column, 2 * tables.count
        ).map(lambda sums: sums.reshape(-1, 2).T)
        return self.deviance(ratio(totals.mass, totals.mass.sum(axis=0)), totals)

    def standard_error(self, tables: Tables, measure: str) -> Array:
        """That of tau, by the delta method. The tables need the sums that `with_errors` adds.

        A row of deviance d₁ about its level's mean and d₀ about the overall one has the influence
        z / Σ d₀, where z = d₁ - (1 - τ) d₀. A deviance is ω ((1 - u) loss₀ + u loss₁ - s), so
        z = ω (a - τ s), with a = (1 - u) v₀ + u v₁ and v = the level's loss - (1 - τ) the overall.
        """
        x, cells, (levels, overall) = tables.x, tables.cells, tables.in_two_columns()
        tau, loss = self.tau(tables), self.criterion.loss
        v = loss(levels.mass / x.mass) - (1 - tau[x.table]) * loss(overall)  # (2, levels)

        def influence(sums: Tally, cell: Array) -> tuple[Array, Array]:
            """Σ z and Σ z². A row counts 1 - u in its level's first cell, and u in the other."""
            level, own_tau = x.of_cell[cell], tau[cells.table[cell]]
            own_v, gap = v[cells.column[cell], level], v[1, level] - v[0, level]
            # The sums of ω² a², ω² a s and ω² s², where a² = (1 - u) v₀² + u v₁² - u (1 - u) gap².
            a_squared = own_v**2 * sums["scatter_mass"] - gap**2 * sums["scatter_saturated"] / 2
            a_times_s = own_v * sums["saturated_mass"]
            s_squared = sums["saturated_squares"]
            total = own_v * sums.mass - own_tau * sums["saturated"]
            return total, a_squared - 2 * own_tau * a_times_s + own_tau**2 * s_squared

        error = ratio(np.sqrt(variance_of_sums(tables, influence)), self.null_deviance(tables))
        return np.where(np.isnan(tau), np.nan, error * (x.observed > 1))

    def bias(self, tables: Tables, measure: str) -> Array:
        """That of tau: Σ (1 - p) m Var(mean) over the levels, of share p and mass m."""
        x, (levels, overall) = tables.x, tables.in_two_columns()
        squares, second = levels.squares.sum(axis=0), levels["scatter_mass"].sum(axis=0)
        spread = ratio(x.sum_by_table(self.scatter(overall, levels)), x.sum_by_table(squares))
        own = self.scatter(levels.mass / x.mass, levels)
        variance = level_variances(x, own, squares, second, spread)
        if self.variance_power:  # in a deviance, a level counts by its dispersion
            variance = squares * ratio(x.sum_by_table(variance), x.sum_by_table(squares))[x.table]
        return ratio(x.sum_by_table((1 - x.share) * variance / x.mass), self.null_deviance(tables))

    def interval(self, tally: Tally, confidence: float, freedom: float | Array = np.inf) -> Array:
        """A gamma interval from each level's own spread, above 0 or any lower least value.

        A level's total is read as events of a typical size, its variance over its total. One of
        zeros takes the median size of the others. Whole counts vary no less than Poisson's do,
        and only the size beyond one count may have a heavy tail. A mean of one row has no interval.
        """
        mass, origin = tally.mass.sum(axis=0), max(self.low, 0) / self.span
        total, variance = tally.mass[1] + origin * mass, self._within_variances(tally)[0]
        own = ratio(variance, total)
        count = (self.dispersion_of_counts or 0) * ratio(tally.squares.sum(axis=0), mass)
        usual = np.median(own[own > 0]) if own.any() else 0 if count.any() else np.nan
        event = np.maximum(np.where(own > 0, own, usual), count)
        unseen = np.where(own > count, count + UNSEEN_VALUE * (own - count), event)
        rows = ratio(mass**2, tally["scatter_mass"].sum(axis=0))
        own_freedom = np.where(own > count, np.maximum(rows - 1, 1), np.inf)
        if not self.has_exposure:
            own_freedom[rows < 1 + 1e-9] = np.nan
            event, unseen = np.nan_to_num([event, unseen]) * ((own > 0) | (total == 0))
        z = student(confidence, np.minimum(own_freedom, freedom))
        bounds = ratio(gamma_interval(total, total * event, unseen, z), mass, np.nan)
        return min(self.low, 0) + self.span * np.where(np.isnan(event), np.nan, bounds)

    def p_value(self, tables: Tables, in_sequence: Array | None = None, scale: int = 0) -> Array:
        """An analysis of variance that holds under heavy tails and unequal variances."""
        return independence.p_value(tables, in_sequence, anova_p)

    def _within_variances(self, tally: Tally) -> tuple[Array, Array]:
        """The variance of each level's Σ ω u, by its own rows; and by the pooled dispersion."""
        shares, mass = ratio(tally.mass, tally.mass.sum(axis=0)), tally.mass.sum(axis=0)
        free = 1 - np.minimum(ratio(tally["scatter_mass"].sum(axis=0), mass**2), 1)  # 1 - leverage
        own = self.scatter(shares, tally) / 2
        modelled = tally.squares.sum(axis=0) * free * self.variance_function(shares[1])
        return ratio(own, free * (free > 1e-9)), ratio(own.sum(), modelled.sum(), np.nan)


@dataclass(frozen=True)
class Gaussian(Amounts):
    """An amount: a group predicts its mean, and is judged by squared error."""

    criterion, link = BRIER, Identity()
    error_text = "guesses are means and errors are squared: it is η², or R²"

    def in_own_units(self, effects: Array) -> Array:
        """Scaled, and the intercept shifted."""
        return self.span * effects + self.low * (np.arange(len(effects)) == 0)

    @property
    def effect_unit(self) -> float:
        """The span."""
        return self.span

    def saturated(self, u: Array) -> Array:
        """2u (1 - u)."""
        return 2 * u * (1 - u)

    def variance_function(self, u: Array) -> Array:
        """A constant."""
        return np.ones_like(u)

    def shifted(self, shares: Array, mass: Array) -> Array:
        """By a constant."""
        return shares + ((mass.sum(axis=1) - shares @ mass.sum(axis=0)) / mass.sum())[:, None]

    def held_out_saving(self, tables: Tables, strata: int = 1) -> Array:
        """By leave-one-out, in closed form."""
        x, (levels, overall) = tables.x, tables.in_two_columns()
        excess = ((levels.mass - x.mass * overall) ** 2).sum(axis=0)
        sums = x.mass, levels.squares.sum(axis=0), excess, self.scatter(overall, levels)
        gains = shrinkage.leave_one_out_gains(*sums, x.table // strata, tables.count // strata)
        return np.maximum(gains.max(axis=0), 0)

    def has_heavy_tail(self, tables: Tables) -> Array:
        """By the number of rows behind the variance, (Σ w d²)² / Σ w² d⁴, for deviations d."""
        x, (levels, overall) = tables.x, tables.in_two_columns()
        v = self.criterion.loss(overall)
        fourth = v**2 * levels["scatter_mass"] - 2 * v * levels["saturated_mass"]
        fourth += levels["saturated_squares"] - (v[1] - v[0]) ** 2 * levels["scatter_saturated"] / 2
        rows = ratio(self.null_deviance(tables) ** 2, x.sum_by_table(fourth.sum(axis=0)), np.nan)
        return rows < np.maximum(
            HEAVY_TAIL_SHARE * x.total, np.minimum(HEAVY_TAIL_ROWS, x.total / 10)
        )


@dataclass(frozen=True)
class Poisson(Amounts):
    """A rate: a group predicts Σ amount / Σ exposure, and is judged by Poisson deviance.

    Tests take the dispersion from the data, as a quasi-Poisson model does.
    """

    unit: float  # the mean exposure, in which mass is counted so that it is about the rows
    rate: float  # the overall u
    whole: bool  # every amount is a whole number, and so may count events

    link, has_exposure, variance_power = Log(), True, 1
    error_text = "guesses are rates and the error is the Poisson deviance"

    def in_own_units(self, effects: Array) -> Array:
        """The intercept shifted."""
        return effects + np.log(self.span) * (np.arange(len(effects)) == 0)

    @property
    def dispersion_of_counts(self) -> float | None:
        """The u of one event in a row of the mean exposure, if the amounts are whole."""
        return 1 / (self.span * self.unit) if self.whole else None

    @property
    def criterion(self) -> Criterion:  # type: ignore[override]
        """The deviance, scaled so that near the overall rate it equals the squared error."""

        def loss(shares: Array) -> Array:
            relative = np.maximum(shares[1] / self.rate, LEAST_SHARE)
            return 4 * self.rate * np.array([shares[1], shares[1] - np.log(relative)])

        return Criterion(loss)

    @property
    def loss_unit(self) -> float:
        """The square of the overall u, which one row of brief exposure can make tiny."""
        return self.rate**2

    def saturated(self, u: Array) -> Array:
        """4 rate (u - u log(u / rate))."""
        from scipy.special import xlogy

        return 4 * self.rate * (u - xlogy(u, u / self.rate))

    def variance_function(self, u: Array) -> Array:
        """The mean."""
        return u

    def shifted(self, shares: Array, mass: Array) -> Array:
        """By a factor."""
        rates = shares[1] * ratio(mass[1].sum(), shares[1] @ mass.sum(axis=0))
        return np.array([1 - rates, rates])

    def row_deviance(self, y: Array, mean: Array) -> Array:
        """2 (y log(y / mean) - y + mean)."""
        from scipy.special import kl_div

        return 2 * kl_div(y, mean)

    def points(self, shares: Array) -> Array:
        """The square root, which stabilises the variance."""
        return np.sqrt(8 * self.rate * np.maximum(shares[1:], 0))

    def gain(self, excess: Array, mass: Array, centre: float) -> Array:
        """4 rate (t log(t / expected) - excess), for a total t that exceeds the expected one."""
        from scipy.special import xlog1py

        relative = np.maximum(ratio(excess, mass * centre), LEAST_SHARE - 1)
        return 4 * self.rate * (xlog1py(mass * centre + excess, relative) - excess)

    def run_gains(self, ends: Array, starts: Array, mass: Array, centre: float) -> Array:
        """The `gain` of every run."""
        return self.gain(ends[:, 1:] - starts[:, 1], mass, centre)

    def joining_cost(self, mass: Array, other: Array) -> Array:
        """The two groups' gains, less that of their union."""

        def gain(sums: Array) -> Array:
            return self.gain(sums[1] - sums.sum(axis=0) * self.rate, sums.sum(axis=0), self.rate)

        return gain(mass) + gain(other) - gain(mass + other)

    def held_out_saving(self, tables: Tables, strata: int = 1) -> Array:
        """By leave-one-out, approximately: each amount that is left out is its level's typical one.

        That is the size-weighted mean Σ (ω u)² / Σ ω u, which is exact for counts of 0 and 1.
        """
        x, (levels, overall) = tables.x, tables.in_two_columns()
        total, centre, second = levels.mass[1], overall[1], levels["scatter_mass"]
        amount = ratio(second[1] - levels["scatter_saturated"].sum(axis=0) / 2, total)
        other_total = np.maximum(total - amount, 0)
        beside_amount = np.maximum(x.mass - ratio(second[1], total), 0)
        beside_any = np.maximum(x.mass - second.sum(axis=0) / x.mass, 0)
        products = np.maximum(x.mass * total - second[1], 0)
        # Strengths are in rows, of which it takes many to see one rare event.
        rows = np.maximum(ratio(x.sum_by_table(total * amount), x.sum_by_table(total * centre)), 1)
        best = np.zeros(tables.count // strata)
        for strength in shrinkage.STRENGTHS[:, None] * rows:
            prior = strength[x.table]
            relative = ratio(other_total + prior * centre, (beside_amount + prior) * centre, 1)
            predicted = (products + x.mass * prior * centre) / (beside_any + prior)
            saved = total * np.log(relative) - (predicted - x.mass * centre)
            best = np.maximum(best, np.bincount(x.table // strata, saved, len(best)))
        return 4 * self.rate * best


def family_from(state: dict[str, Any] | None) -> Family:
    """Undo `Family.state`."""
    if state is None:
        return CLASSES
    scale = dict(state)
    return {"Gaussian": Gaussian, "Poisson": Poisson}[scale.pop("name")](**scale)
