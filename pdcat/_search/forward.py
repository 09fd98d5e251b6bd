"""Forward search: join the best candidate, merge, and go on while the gain is real."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pdcat._errors import listing
from pdcat._levels.codes import Array, split
from pdcat._merging.count_table import check_table_size
from pdcat._progress import stage
from pdcat._search.guide import guided_trials
from pdcat._search.joints import TOLERANCE, Chain
from pdcat._search.problem import ALPHA_FIRST, Problem, critical_value
from pdcat._search.step import SelectRule, StepTables, Trial
from pdcat._sources.labels import locate
from pdcat._sources.source import Context, Folds, Source
from pdcat._stats.criteria import held_out_score
from pdcat._stats.tables import Tables

ALPHA_LATER = 0.05  # the significance level of each column after the first

MOST_JOINT_CELLS = 25_000_000  # pairs × classes × chains of one candidate: about 4 GB to try it
MOST_GUIDED_CELLS = 500_000  # levels × classes of the chosen columns: seconds to grow their trees
MOST_CANDIDATES = 500  # of more, a step tries those that a cheap screen puts first
# The search for interactions is quadratic in the columns, and each table in their levels.
MOST_CROSSED_COLUMNS, MOST_CROSSED_LEVELS, MOST_CROSSED_CELLS = 64, 32, 20_000_000
MOST_STEP_CELLS = 60_000_000  # counted for all the candidates of a step: about 3 GB


class Search:
    """The state of a forward search, and afterwards its outcome."""

    def __init__(self, source: Source, rule: SelectRule):
        folds = None if rule.folds is None else Folds(rule.folds, rule.seed)
        self.problem = problem = Problem.of(
            source, folds, "coarse" if rule.is_default else "as read"
        )
        self.source, self.rule, self.candidates = problem.source, rule, problem.candidates
        self.first_chains = [
            Chain(start.context, start.shares[:, None], np.zeros(1, np.intp))
            for start in problem.starts
        ]
        self.taken: list[Trial] = []
        self.stop_reason = ""
        self._unchecked: list[int] = []  # chosen columns whose twins are still candidates
        self._too_large: list[int] = []
        self._is_unreviewed = False  # whether steps were taken since a tree was last tried
        self._is_guided = False  # whether a tree has done better
        self._review: tuple[Trial, StepTables] | None = None  # with the step that it came after
        problem.least_rows(rule.min_size)

    @property
    def chains(self) -> list[Chain]:
        """The merged variable so far: fitted on all rows, then on all but each fold's."""
        return self.taken[-1].chains if self.taken else self.first_chains

    def run(self, keep: Sequence[int]) -> Search:
        """Take the kept variables, then the best candidates for as long as they gain."""
        with stage("Selecting", "steps") as advance:
            for variable in keep:
                self._check_size(variable)
                self._take([self._count(self.chains, [variable]).trial(variable, "kept")])
            while not self.stop_reason:
                self._advance()
                advance()
                if self.stop_reason and self._merged_too_early():
                    self._merge_again(keep)
        notes = [self.stop_reason, self.problem.note_of_identifiers(keep)]
        if self._too_large:
            notes.append(f"too large to join: {listing(self.source.names(self._too_large))}")
        self.stop_reason = "; ".join(filter(None, notes))
        if self.rule.folds is not None:
            least = critical_value(1, ALPHA_LATER)  # a kept column may play no part in the fit
            self.problem.check_for_customers(t.variable for t in self.taken if t.evidence > least)
        return self

    def tau_held_out(self) -> Array:
        """The held-out tau after each step; NaN without folds."""
        baseline = sum(
            self.source.family.deviance(start.shares, start.held_out)
            for start in self.problem.starts
        )
        return held_out_score(np.cumsum([trial.tau_gain for trial in self.taken]), baseline)

    def review(self) -> StepTables:
        """The chosen columns, counted against the segments that they led to."""
        if self._review is None or self._review[0] is not self.taken[-1]:
            self._review = self.taken[-1], self._count(self.chains, self._chosen())
        return self._review[1]

    def _merged_too_early(self) -> bool:
        """Whether a chosen column would be chosen again: a merge lost what later ones needed."""
        rule, chosen = self.rule, self._chosen()
        if not (rule.is_default and rule.max_gini is None and self._is_unreviewed):
            return False
        earlier = np.flatnonzero(self._fits(np.array(chosen[:-1], np.intp)))
        if not len(earlier) or self.problem.cells(chosen) > MOST_GUIDED_CELLS:
            return False
        if self._is_guided:  # it has happened before
            return True
        gains, evidence = self.review().screen(earlier)
        return self._is_gain(gains[evidence > self._critical(len(earlier))].max(initial=0))

    def _merge_again(self, keep: Sequence[int]) -> None:
        """Redo the steps with a tree as guide, and go on from there if held-out rows prefer it."""
        chosen, self._is_unreviewed = self._chosen(), False
        trials = guided_trials(self.problem, self.rule, self.first_chains, chosen, keep)
        if trials and self._is_gain(sum(trial.gain for trial in trials) - self._gain):
            self.taken, self.stop_reason, self._is_guided = trials, "", True
            dropped = np.setdiff1d(chosen, self._chosen())
            self.candidates = np.union1d(self.candidates, dropped).astype(np.intp)

    @property
    def _gain(self) -> float:
        return sum(trial.gain for trial in self.taken)

    def _advance(self) -> None:
        """Take the next column, or two that interact, or set the reason to stop."""
        room = (self.rule.max_features or np.inf) - len(self.taken)
        if room <= 0:
            self.stop_reason = f"reached max_features={self.rule.max_features}"
            return
        step, positions = self._count_candidates()
        if step is None:
            self.stop_reason = "no candidates are left"
            return
        gains, evidence = step.screen(np.arange(len(step.candidates)))
        positions = positions[
            np.lexsort([-evidence[positions].round(9), -self._rounded(gains[positions])])
        ]
        significant = positions[evidence[positions] > self._critical(len(self.candidates))]
        if (best := self._best(step, significant, gains)) is not None:
            self._take([best])
        elif (
            room > 1 and self.rule.threshold is None and (two := self._interaction(step, positions))
        ):
            self._take(two)
        else:
            self.stop_reason = self._lack_of_gain()

    def _best(self, step: StepTables, positions: Array, gains: Array) -> Trial | None:
        """The best candidate that still gains when merged. They come sorted by unmerged gain."""

        def is_useful(trial: Trial) -> bool:
            return trial.splits and self._is_gain(trial.gain)

        if self.rule.threshold is None and self.rule.max_gini is None:
            # These merges lose little, so they seldom upset the order.
            trials = (step.trial(step.candidates[p]) for p in positions if self._is_gain(gains[p]))
            return next(filter(is_useful, trials), None)
        return max(
            filter(is_useful, step.trials(np.sort(positions)) if len(positions) else ()),
            key=lambda trial: (self._rounded(trial.gain), round(trial.evidence, 9)),
            default=None,
        )

    def _lack_of_gain(self) -> str:
        rule = self.rule
        reason = f"no candidate adds more {rule.measure} than noise would"
        if rule.folds is None:
            reason = f"no candidate raises {rule.measure}"
        return reason if rule.max_gini is None else f"{reason} within max_gini={rule.max_gini}"

    def _count(self, chains: Sequence[Chain], variables: Sequence[int]) -> StepTables:
        return StepTables.count(self.problem, self.rule, chains, variables)

    def _fits(self, variables: Array) -> Array:
        """Whether each variable's joints with all the chains would fit in memory."""
        classes, groups = self.chains[0].shares.shape
        pairs = np.minimum(self.source.sizes[variables] * groups, self.problem.rows)
        return pairs * classes * len(self.chains) <= MOST_JOINT_CELLS

    def _check_size(self, variable: int) -> None:
        codebook, (classes, groups) = self.source.codebook(variable), self.chains[0].shares.shape
        check_table_size(len(codebook), classes, codebook.name)
        if not self._fits(np.array([variable]))[0]:
            raise ValueError(
                f"{codebook.name!r} gives {len(codebook) * groups:,} levels against {classes:,} "
                f"classes, and with folds={self.rule.folds} the limit is "
                f"{MOST_JOINT_CELLS // len(self.chains):,} levels × classes. Pool the rare levels "
                "or classes first, or leave the column out."
            )

    def _within_memory(self) -> Array:
        """The candidates to count. The first step refuses a large one; later ones pass it over."""
        source, sizes = self.source, self.source.sizes
        if not self.taken and len(self.candidates):
            self._check_size(self.candidates[sizes[self.candidates].argmax()])
        fits = self._fits(self.candidates)
        self._too_large += self.candidates[~fits].tolist()
        self.candidates = self.candidates[fits]
        context = self.chains[-1].context
        cells = np.minimum(sizes[self.candidates] * context.width(sizes), self.problem.rows)
        room = np.sort(cells)[::-1].cumsum().searchsorted(MOST_STEP_CELLS / len(self.chains))
        most = int(np.clip(room, 1, MOST_CANDIDATES))
        return promising(source, self.chains[0].context, self.candidates, most)

    def _count_candidates(self) -> tuple[StepTables | None, Array]:
        """Count the candidates, and in the same pass find the twins of the chosen columns.

        Returns their tables, if any candidate is left, and the places of those in them.
        """
        source, candidates = self.source, self._within_memory()
        if not len(candidates):
            return None, candidates
        chosen = self._unchecked if len(candidates) == len(self.candidates) else self._chosen()
        checks = [Context(path=(source.unmerged(variable),)) for variable in chosen]
        contexts = checks + [chain.context for chain in self.chains]
        counted = list(source.count(candidates, contexts, self.problem.folds))
        is_twin = np.zeros(len(candidates), bool)
        for cells in counted[: len(checks)]:
            is_twin |= Tables(cells, len(candidates)).one_to_one()
        self.candidates = self.candidates[~np.isin(self.candidates, candidates[is_twin])]
        self._unchecked = []
        step = StepTables(self.problem, self.rule, self.chains, candidates, counted[len(checks) :])
        return None if is_twin.all() else step, np.flatnonzero(~is_twin)

    def _chosen(self) -> list[int]:
        return [trial.variable for trial in self.taken]

    def _interaction(self, step: StepTables, positions: Array) -> list[Trial]:
        """Two columns that gain only together. The first keeps its levels apart for the second."""
        context, rows = self.chains[0].context, self.problem.rows
        tried = promising_interactions(self.source, context, step.candidates[positions], rows)
        if not len(tried):
            return []
        first, second = tried[0, np.argsort(self.source.sizes[tried[0]], kind="stable")]
        waiting = step.trial(first, "waiting")
        joined = self._count(waiting.chains, [second]).trial(second)
        is_real = waiting.evidence + joined.evidence > self._critical(len(tried))
        is_gain = self._is_gain(min(joined.gain, waiting.gain + joined.gain))
        return [waiting, joined] if is_real and is_gain and waiting.splits and joined.splits else []

    def _critical(self, tries: int) -> float:
        """The evidence that the next column needs, as the best of so many."""
        alpha = ALPHA_LATER if self.taken else ALPHA_FIRST
        return 0 if self.rule.folds is None else critical_value(tries, alpha)

    def _rounded(self, gains: Array | float) -> Array:
        """Gains in noise variances, so that rounding error settles no tie."""
        return np.round(np.divide(gains, self.problem.overall.variance), 9)

    def _is_gain(self, gain: float) -> bool:
        """Above rounding error and, for the default merge, above what it gives up at each step."""
        overall = self.problem.overall
        least = 1e-10 * overall.mass.sum() * overall.variance
        if self.rule.is_default and self.taken:
            least = max(least, TOLERANCE * self._gain * (1 - self.tau_held_out()[-1]))
        return bool(gain > least)

    def _take(self, trials: list[Trial]) -> None:
        variables = [trial.variable for trial in trials]
        self.taken += trials
        self.candidates = self.candidates[~np.isin(self.candidates, variables)]
        self._unchecked += variables
        self._is_unreviewed = True


def forward_search(source: Source, rule: SelectRule, keep: Sequence[Hashable]) -> Search:
    """Search the features of a source; those named in `keep` enter first."""
    if rule.max_features is not None and len(keep) > rule.max_features:
        raise ValueError(
            f"keep names {len(keep)} columns, more than max_features={rule.max_features}."
        )
    if rule.measure != "tau":
        source.family.check_classes(f"measure={rule.measure!r}", 'Use measure="tau".')
    for name in ("threshold", "max_gini"):
        if getattr(rule, name) is not None:
            source.family.check_classes(f"{name}=", "Leave it out, or pass max_groups=.")
    positions = locate(source.feature_names, keep, "feature") if keep else []
    return Search(source, rule).run(source.features[positions].tolist())


def promising(source: Source, context: Context, candidates: Array, most: int) -> Array:
    """The candidates that add most within the groups so far, if there are too many to try all."""
    if len(candidates) <= most:
        return candidates
    groups, classes, savings = context.groups, context.classes(source.sizes), []
    cells = source.sizes[candidates].cumsum() * groups * classes
    parts = np.split(candidates, np.flatnonzero(np.diff(cells // MOST_STEP_CELLS)) + 1)
    for batch in (batch for part in parts for batch in source.batches(part, groups * classes)):
        tables = Tables.by_group(source.count_once(batch, context), len(batch), groups, classes)
        savings.append(source.family.held_out_saving(tables, groups))
    best = np.argsort(-np.concatenate(savings), kind="stable")[:most]
    return candidates[np.sort(best)]


def promising_interactions(
    source: Source, context: Context, candidates: Array, rows: float
) -> Array:
    """Every two of the first candidates, a row each, by what they add together; best first."""
    groups, classes = context.groups, context.classes(source.sizes)
    candidates = candidates[source.sizes[candidates] <= MOST_CROSSED_LEVELS][:MOST_CROSSED_COLUMNS]
    sizes = source.sizes[candidates]
    cells = np.minimum(np.outer(sizes, sizes) * groups * classes, rows)
    candidates = candidates[np.tril(cells, -1).sum(axis=1).cumsum() <= MOST_CROSSED_CELLS]
    if len(candidates) < 2:
        return np.zeros((0, 2), np.intp)
    contexts = [
        replace(context, path=(*context.path, source.unmerged(first, groups)))
        for first in candidates[:-1]
    ]
    savings = []
    for position, counted in enumerate(source.count(candidates[1:], contexts)):
        later = counted.where(counted.table >= position)
        rest, code = split(later.column, classes)
        group, level = split(rest, sizes[position])
        joint = replace(
            later, row=later.row * sizes[position] + level, column=group * classes + code
        )
        tables = Tables.by_group(joint, len(candidates) - 1, groups, classes)
        savings.append(source.family.held_out_saving(tables, groups)[position:])
    crossed = candidates[np.column_stack(np.triu_indices(len(candidates), 1))]
    return crossed[np.argsort(-np.concatenate(savings), kind="stable")]
