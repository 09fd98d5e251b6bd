"""What kind of thing the target is, as a value: the algorithms name no loss of their own.

Arrays have the target's columns on the first axis. `mass` is a sum of weights in each column, and
`shares` is a prediction of how one row's weight falls among them.

A family's link is the scale on which effects add up: the canonical one of Nelder and Wedderburn
(1972).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats import criteria, independence, inference, shrinkage
from pdcat._stats.association import MEASURES, Measure, squared_distances
from pdcat._stats.bounds import wilson_interval
from pdcat._stats.criteria import BRIER, LOG_LOSS, Criterion, stability_index, ward_cost
from pdcat._stats.design_effects import variance_of_sums
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

# Rows of small weight have a design effect under 1. Without a bound, any column that sets one very
# heavy row apart would seem real, since it corrects the shares of all the others.
LEAST_DESIGN_EFFECT = 0.25
MOST_SCALINGS = 1_000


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


class Softmax(LinkFunction):
    """Each of many classes has a score, along the first axis: its log-share, up to a constant."""

    def score(self, mean: Array) -> Array:
        """Log μ."""
        return np.log(mean)

    def mean(self, score: Array) -> Array:
        """Exp η, scaled to add up to 1."""
        from scipy.special import softmax

        return softmax(score, axis=0)

    def slope(self, mean: Array) -> Array:
        """min(μ, 2 μ (1 - μ)), with which all the classes can take their own steps at once.

        With μ (1 - μ) each of two rival classes would go the whole way, and so both overshoot.
        """
        return mean * np.minimum(1, 2 * (1 - mean))


class Family(ABC):
    """A kind of target: its loss, noise variance, shrinkage, cost of joining groups, and test."""

    criterion: Criterion  # the loss, for comparing predictions of the same rows
    link: LinkFunction  # the scale on which effects add up
    error_text: str  # what tau is a share of, in words
    has_classes = False  # its tables show a share for each class; or else one mean
    has_exposure = False  # a row's weight is multiplied by its exposure
    variance_power = 0  # a row's variance grows with this power of its mean

    @property
    def loss_unit(self) -> float:
        """The order of one row's loss, against which rounding error is judged."""
        return 1.0

    @property
    def dispersion_of_counts(self) -> float | None:
        """The dispersion that holds if the target counts independent events; None if it cannot."""
        return None

    @property
    @abstractmethod
    def measures(self) -> Mapping[str, Measure]:
        """The measures that apply, by name. Tau is always one."""

    @abstractmethod
    def check_classes(self, what: str, instead: str) -> None:
        """Refuse to do `what` unless the target has classes, and say what to do `instead`."""

    def link_for(self, classes: int) -> LinkFunction:
        """The link of an additive model, for a target of so many columns."""
        return Softmax() if classes > 2 else self.link

    def has_event(self, classes: int) -> bool:
        """Whether one of so many classes is an event, which has odds and weights of evidence."""
        return self.has_classes and classes == 2

    @abstractmethod
    def outcomes(self, tally: Tally, classes: Sequence[Any]) -> list[tuple[Any, Array]]:
        """The labelled columns that show what some groups hold, from a (groups, columns) tally."""

    @abstractmethod
    def predictions(self, shares: Array, classes: Any) -> Any:
        """What rows with these (columns, rows) shares predict: one of `classes`, or a mean."""

    @abstractmethod
    def stability(self, fitted: Tally, mass: Array) -> float:
        """The population stability index of the target, from (columns,) sums then and now."""

    def in_own_units(self, effects: Array) -> Array:
        """Effects on the link's scale, intercept first, in the units of the user's target."""
        return effects

    @property
    def effect_unit(self) -> float:
        """The factor by which that multiplies a difference of effects."""
        return 1.0

    def has_heavy_tail(self, tables: Tables) -> Array:
        """In which tables a few rows hold most of the variance. They need `with_errors`."""
        return np.zeros(tables.count, bool)

    def is_mostly_zero(self, tables: Tables) -> Array:
        """In which tables most rows are in levels where the target is always zero."""
        return np.zeros(tables.count, bool)

    def state(self) -> dict[str, Any] | None:
        """What a saved fit keeps of it."""
        return None

    @abstractmethod
    def null_deviance(self, tables: Tables) -> Array:
        """Each table's `deviance` when all its rows are predicted alike."""

    @abstractmethod
    def tau_held_out(self, tables: Tables) -> Array:
        """Each table's tau when every row is predicted from the others, with the best shrinkage."""

    @abstractmethod
    def standard_error(self, tables: Tables, measure: str) -> Array:
        """That of one of the `measures`, for each table."""

    @abstractmethod
    def bias(self, tables: Tables, measure: str) -> Array:
        """How much chance adds to one of the `measures`, for each table."""

    @abstractmethod
    def scatter_along(self, axis: Array, shares: Array, tally: Tally) -> Array:
        """The part of `scatter` along unit vectors (columns, ...). With two columns, all of it."""

    @abstractmethod
    def pseudo_count(self, tally: Tally) -> float:
        """The mass that one event adds to a column: the unit of every prior and floor on counts."""

    @abstractmethod
    def evidence(self, before: Array, after: Array, held_out: Tally, owner: Array) -> Array:
        """The log-likelihood ratio of two predictions of held-out rows, for each owner of cells.

        `before`, `after` and `held_out` are (columns, cells), and `owner` is (cells,).
        """

    @abstractmethod
    def held_out_saving(self, tables: Tables, strata: int = 1) -> Array:
        """The loss that the levels save, when each row is predicted from the other rows.

        Each run of `strata` tables is one feature's, and gives one value.
        """

    @abstractmethod
    def p_value(self, tables: Tables, in_sequence: Array | None = None, scale: int = 0) -> Array:
        """The test of each table that the levels all predict alike.

        `in_sequence` is how many of each table's codes are in order, and `scale` of the target's.
        """

    @abstractmethod
    def interval(self, tally: Tally, confidence: float, freedom: float | Array = np.inf) -> Array:
        """The bounds of each level's mean, or share of the second column: both (2, levels)."""

    def level_intervals(self, tables: Tables, confidence: float) -> Array:
        """The `interval` of every level of some tables, allowing for the clusters that they carry.

        After Korn and Graubard (1998): a level's variance is multiplied by its own design effect,
        taken as at least 1, and it has a degree of freedom for each of its clusters but one.
        """
        x, units, (levels, _) = tables.x, tables.units, tables.in_two_columns()
        if units is None or not units.design.clustered:
            return self.interval(levels, confidence)
        residual = tables.cells.column - (levels.mass[1] / x.mass)[x.of_cell]
        each_level = Tables(replace(tables.cells, table=x.of_cell), len(x.mass), units)
        variance = variance_of_sums(
            each_level, lambda sums, cell: (sums.mass * residual[cell],) * 2
        )
        effects = np.maximum(ratio(variance, self.scatter(levels.mass / x.mass, levels) / 2), 1)
        clusters = np.bincount(combine([x.of_cell[units.cell], units.unit])[0][:, 0])
        freedom = np.where(clusters > 1, np.minimum(clusters - 1, units.design.freedom), np.nan)
        return self.interval(levels.inflated(effects), confidence, freedom)

    def mean(self, mass: Array, event: int = 1) -> Array:
        """The event's rate, or an amount's mean, from (2, ...) masses; NaN where there are none."""
        return ratio(mass[event], mass.sum(axis=0), np.nan)

    def shares(self, mean: Array, event: int = 1) -> Array:
        """The (2, ...) shares that have this `mean`."""
        return np.array([1 - mean, mean] if event else [mean, 1 - mean])

    def deviance(self, shares: Array, tally: Tally) -> Array:
        """The loss beyond that of predicting every row exactly, of which tau is the share removed.

        `shares` and `tally` are (columns, ...), and the result is (...).
        """
        return criteria.beyond(self.criterion.error(shares, tally.mass), tally["saturated"])

    @abstractmethod
    def shifted(self, shares: Array, mass: Array) -> Array:
        """The (columns, groups) predictions, moved so that in all they match these masses."""

    def row_deviance(self, y: Array, mean: Array) -> Array:
        """The same, up to a factor, of rows whose second column is y, predicted by `mean`."""
        return (y - mean) ** 2

    def row_variance(self, y: Array, mean: Array, leverage: float) -> Array:
        """An estimate of the variance of each such y, from a fit with this mean leverage."""
        return (y - mean) ** 2 / (1 - leverage)

    def scatter(self, shares: Array, tally: Tally) -> Array:
        """Σ w² |y - shares|² over the rows, shaped likewise: the variance of their sum."""
        return criteria.scatter(shares, tally)

    def sampling_variances(self, tally: Tally) -> Array:
        """The variance of each level's shares, σ² Σ w² / (Σ w)², from (columns, levels)."""
        return self.variance(tally) * ratio(tally.squares.sum(axis=0), tally.mass.sum(axis=0) ** 2)

    def variance(self, tally: Tally) -> float:
        """The noise variance of one row about the overall shares, from a (columns, ...) tally.

        Estimating one more group's shares adds about this much to the loss on new rows, times
        Σ w² / Σ w under weights. It is therefore the unit of every penalty.
        """
        overall = tally.map(lambda values: values.reshape(len(values), -1).sum(axis=1))
        shares = ratio(overall.mass, overall.mass.sum())
        return float(ratio(self.scatter(shares, overall), overall.squares.sum()))

    def shrink(self, tally: Tally, centres: Array, set_of: Array) -> Array:
        """Each level's shares, shrunk toward its centre with the best strength for its set.

        `tally` and `centres` are (columns, levels).
        """
        scatter = self.scatter(centres, tally)
        return shrinkage.shrink_to_fit(tally, centres, scatter, set_of)

    def points(self, shares: Array) -> Array:
        """Coordinates of (columns, ...) shares in which the loss is a squared distance."""
        return shares

    def gain(self, excess: Array, mass: Array, centre: float) -> Array:
        """Of two columns: the loss that groups save by predicting their own shares, not the centre.

        `excess` is each group's second column, less `centre` times its whole `mass`.
        """
        return ratio(2 * excess**2, mass)

    def run_gains(self, ends: Array, starts: Array, mass: Array, centre: float) -> Array:
        """The same for any columns, of every run between two cumulative (places, columns) sums.

        `mass` and the result are (ends, starts).
        """
        return ratio(squared_distances(ends, starts), mass)

    def joining_cost(self, mass: Array, other: Array) -> Array:
        """The loss added by joining two groups, from their (columns, ...) masses.

        For squared error it is Ward's (1963) n m / (n + m) |p - q|².
        """
        sizes = mass.sum(axis=0), other.sum(axis=0)
        distance = ((ratio(mass, sizes[0]) - ratio(other, sizes[1])) ** 2).sum(axis=0)
        return ward_cost(*sizes, distance)


class Classes(Family):
    """A target of classes: a 0/1 column for each, judged by squared error (Brier 1950)."""

    criterion, link = BRIER, Logit()
    error_text, has_classes = "guesses are shares and errors are squared", True

    @property
    def measures(self) -> Mapping[str, Measure]:
        """All of them."""
        return MEASURES

    def check_classes(self, what: str, instead: str) -> None:
        """Allow it."""

    def outcomes(self, tally: Tally, classes: Sequence[Any]) -> list[tuple[Any, Array]]:
        """The share of each class."""
        shares = ratio(tally.mass, tally.mass.sum(axis=1, keepdims=True), np.nan)
        return list(zip(classes, shares.T, strict=True))

    def interval(self, tally: Tally, confidence: float, freedom: float | Array = np.inf) -> Array:
        """Wilson's, on each level's effective rows."""
        rows = ratio(tally.mass.sum(axis=0) ** 2, tally.squares.sum(axis=0))
        return wilson_interval(self.mean(tally.mass), rows, confidence, freedom)

    def predictions(self, shares: Array, classes: Any) -> Any:
        """The likeliest class."""
        return classes[shares.argmax(axis=0)]

    def stability(self, fitted: Tally, mass: Array) -> float:
        """That of the classes. A further one stands for any that are new."""
        return stability_index(np.pad(fitted.mass, (0, len(mass) - len(fitted.mass))), mass)

    def null_deviance(self, tables: Tables) -> Array:
        """The weight times Gini's impurity."""
        return tables.y.total * (1 - tables.y.sum_by_table(tables.y.share**2))

    def tau_held_out(self, tables: Tables) -> Array:
        """In closed form."""
        return shrinkage.tau_held_out(tables)

    def standard_error(self, tables: Tables, measure: str) -> Array:
        """By the delta method."""
        return inference.standard_error(tables, measure)

    def bias(self, tables: Tables, measure: str) -> Array:
        """By the measure's own formula."""
        return inference.bias(tables, measure)

    def scatter_along(self, axis: Array, shares: Array, tally: Tally) -> Array:
        """Σ w² Var(axis · y), for y drawn with these shares."""
        centred = axis - (shares * axis).sum(axis=0)
        return (shares * centred**2).sum(axis=0) * tally.squares.sum(axis=0)

    def pseudo_count(self, tally: Tally) -> float:
        """One row."""
        return 1.0

    def shifted(self, shares: Array, mass: Array) -> Array:
        """By a factor for each class, found by proportional fitting (Saerens and others 2002)."""
        shares = np.maximum(shares, criteria.LEAST_SHARE)
        for _ in range(MOST_SCALINGS):
            factors = ratio(mass.sum(axis=1), shares @ mass.sum(axis=0))
            shares = shares * factors[:, None]
            shares /= shares.sum(axis=0)
            if np.allclose(factors[factors > 0], 1, rtol=1e-9):
                break
        return shares

    def row_variance(self, y: Array, mean: Array, leverage: float) -> Array:
        """Bernoulli's, which needs no estimate."""
        return mean * (1 - mean)

    def evidence(self, before: Array, after: Array, held_out: Tally, owner: Array) -> Array:
        """Σ w d, with d = log(after / before), over the design effect Σ w² d² / Σ w d²."""

        def total(values: Array) -> Array:
            return np.bincount(owner, values.sum(axis=0))

        saved = LOG_LOSS.loss(before) - LOG_LOSS.loss(after)
        evidence = total(held_out.mass * saved)
        if held_out.weighted:
            scale = ratio(total(held_out.mass * saved**2), total(held_out.squares * saved**2))
            evidence *= np.minimum(scale, 1 / LEAST_DESIGN_EFFECT)
        return evidence

    def held_out_saving(self, tables: Tables, strata: int = 1) -> Array:
        """By leave-one-out, in closed form."""
        return shrinkage.held_out_saving(tables, strata)

    def p_value(self, tables: Tables, in_sequence: Array | None = None, scale: int = 0) -> Array:
        """Pearson's chi-square, against its permutation distribution."""
        return independence.p_value_of_classes(tables, in_sequence, scale)


CLASSES = Classes()
