"""Forward search: join the best candidate, merge, and go on while the gain is real."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pdcat._errors import listing
from pdcat._levels.codes import Array, split
from pdcat._merging.settings import (
    FALSE_FIRST,
    FALSE_NEXT,
    FALSE_PAIR,
    JOINT_TOLERANCE,
    MOST_CANDIDATES,
    MOST_PAIRED_CELLS,
    MOST_PAIRED_COLUMNS,
    MOST_PAIRED_LEVELS,
    PAIRS_ON_TRIAL,
    SHORTLIST,
)
from pdcat._merging.table import CountTable, check_varies
from pdcat._selection.pairs import Chain
from pdcat._selection.step import Contest, SelectRule, Trial
from pdcat._sources.request import locate
from pdcat._sources.source import Context, Folds, Source
from pdcat._stats.criteria import BRIER, CRITERIA, held_out_score
from pdcat._stats.shrinkage import held_out_saving, shrink
from pdcat._stats.tables import Tables, describe, identifiers

PATIENCE_SECONDS = 2  # before the progress bar appears


class Search:
    """The state of a forward search, and afterwards its outcome."""

    def __init__(self, source: Source, rule: SelectRule):
        self.source, self.rule = source, rule
        self.folds = None if rule.folds is None else Folds(rule.folds, rule.seed)
        self.taken: list[Trial] = []
        self.stop_reason = ""
        self._unchecked: list[int] = []  # chosen columns whose twins are still candidates
        self._start_chains()
        self._find_candidates()

    def _start_chains(self) -> None:
        """Start every chain from one group, with the class shares of its fitted rows."""
        source, book = self.source, self.source.codebook(self.source.target)
        folds = (None, *range(self.rule.folds or 0))
        contexts = [Context(source.target, fold=fold) for fold in folds]
        overall, *by_fold = source.count(source.targets, contexts, self.folds)
        self.overall = CountTable.of(overall, book).grouped(np.zeros(len(overall.row), np.intp))
        check_varies(self.overall, book)
        classes = self.overall.classes
        self.class_of = np.full(len(book), -1)
        self.class_of[classes] = np.arange(len(classes))
        self.chains, self.prior_loss = [Chain(contexts[0], self.overall.prior[:, None])], 0.0
        for context, cells in zip(contexts[1:], by_fold, strict=True):
            sides = np.bincount(cells.column, cells.mass, 2 * len(book)).reshape(2, -1, 1)
            fitted, held_out = sides[:, classes]
            # A trace of every class, in case the fold holds all the rows of one.
            shares = shrink(fitted, np.full_like(fitted, 1 / len(classes), float), 0.01)
            self.chains.append(Chain(context, shares))
            self.prior_loss += float(BRIER.error(shares, held_out)[0])

    def _find_candidates(self) -> None:
        """Every feature that varies and is no identifier."""

        def facts(features: Array, tables: Tables) -> dict[str, Array]:
            is_identifier = identifiers(self.source, features, tables)
            return {"identifier": is_identifier, "varies": tables.x.lines > 1}

        found = describe(self.source, facts)
        self.identifiers = self.source.features[found["identifier"]]
        self.candidates = self.source.features[found["varies"] & ~found["identifier"]]

    def run(self, keep: Sequence[int], progress: bool | None) -> Search:
        """Take the kept variables, then the best candidates for as long as they gain."""
        from tqdm import tqdm

        with tqdm(
            total=self.rule.max_features,
            desc="Selecting",
            unit=" columns",
            disable=progress is False,
            delay=0 if progress else PATIENCE_SECONDS,
            leave=False,
        ) as bar:
            for variable in keep:
                self._take([self._count(self.chains, variable).trial(variable, "kept")])
            while not self.stop_reason:
                self._advance()
                bar.update(len(self.taken) - bar.n)
        skipped = np.setdiff1d(self.identifiers, keep)
        if len(skipped):
            self.stop_reason += f"; left out as identifiers: {listing(self.source.names(skipped))}"
        return self

    def tau_held_out(self) -> Array:
        """The held-out tau after each step; NaN without folds."""
        return held_out_score(np.cumsum([trial.tau_gain for trial in self.taken]), self.prior_loss)

    def _advance(self) -> None:
        """Take the next column or pair of columns, or set the reason to stop."""
        room = (self.rule.max_features or np.inf) - len(self.taken)
        if room <= 0:
            self.stop_reason = f"reached max_features={self.rule.max_features}"
            return
        contest, places = self._count_candidates()
        if contest is None:
            self.stop_reason = "no candidates are left"
            return
        gains, evidence = contest.screen()
        places = places[np.lexsort([-evidence[places].round(9), -gains[places].round(9)])]
        bar = self._bar(len(self.candidates), FALSE_NEXT if self.taken else FALSE_FIRST)
        hopeful = places[evidence[places] > bar]
        if self.rule.threshold is None and self.rule.max_gini is None:
            hopeful = hopeful[:SHORTLIST]
        trials = (t for t in contest.trials(np.sort(hopeful)) if t.splits) if len(hopeful) else ()
        best = max(trials, key=lambda t: (round(t.gain, 9), round(t.evidence, 9)), default=None)
        if best is not None and self._is_gain(best.gain):
            self._take([best])
        elif (
            room > 1 and self.rule.threshold is None and (pair := self._best_pair(contest, places))
        ):
            self._take(pair)
        else:
            self.stop_reason = self._lack_of_gain()

    def _lack_of_gain(self) -> str:
        rule = self.rule
        reason = f"no candidate adds more {rule.measure} than noise would"
        if rule.folds is None:
            reason = f"no candidate raises {rule.measure}"
        return reason if rule.max_gini is None else f"{reason} within max_gini={rule.max_gini}"

    def _count(self, chains: Sequence[Chain], variable: int) -> Contest:
        candidates = np.array([variable])
        counted = list(self.source.count(candidates, [c.context for c in chains], self.folds))
        return Contest(self.source, self.rule, self.class_of, chains, candidates, counted)

    def _count_candidates(self) -> tuple[Contest | None, Array]:
        """Count the candidates, and in the same pass find the twins of the chosen columns.

        Returns the contest, if any candidate is left, and the places of those in it.
        """
        source = self.source
        candidates = promising(source, self.chains[0].context, self.candidates)
        if not len(candidates):
            return None, candidates
        chosen = self._unchecked if len(candidates) == len(self.candidates) else self._chosen()
        checks = [Context(path=(source.unmerged(variable),)) for variable in chosen]
        counted = list(
            source.count(candidates, checks + [c.context for c in self.chains], self.folds)
        )
        is_twin = np.zeros(len(candidates), bool)
        for cells in counted[: len(checks)]:
            is_twin |= Tables(cells, len(candidates)).one_to_one()
        self.candidates = self.candidates[~np.isin(self.candidates, candidates[is_twin])]
        self._unchecked = []
        contest = Contest(
            source, self.rule, self.class_of, self.chains, candidates, counted[len(checks) :]
        )
        return None if is_twin.all() else contest, np.flatnonzero(~is_twin)

    def _chosen(self) -> list[int]:
        return [trial.variable for trial in self.taken]

    def _best_pair(self, contest: Contest, places: Array) -> list[Trial]:
        """Two columns that gain only together. The first keeps its levels apart for the second."""
        context, rows = self.chains[0].context, self.overall.sizes.sum()
        pairs = promising_pairs(self.source, context, contest.candidates[places], rows)
        for pair in pairs[:PAIRS_ON_TRIAL]:
            first, second = pair[np.argsort(self.source.sizes[pair], kind="stable")]
            waiting = contest.trial(first, "waiting")
            joined = self._count(waiting.chains, second).trial(second)
            is_real = waiting.evidence + joined.evidence > self._bar(len(pairs), FALSE_PAIR)
            gain = min(joined.gain, waiting.gain + joined.gain)
            if is_real and waiting.splits and joined.splits and self._is_gain(gain):
                return [waiting, joined]
        return []

    def _bar(self, tried: int, false_alarms: float) -> float:
        """The held-out log-likelihood that the best of so many useless tries seldom gains.

        A likelihood ratio on held-out rows has a mean of 1 at most under noise, so by Markov's
        inequality it passes 1 / p with a chance of p at most.
        """
        return 0 if self.folds is None else float(np.log(tried / false_alarms))

    def _is_gain(self, gain: float) -> bool:
        """Above rounding error and, for the default merge, above what it gives up at each step."""
        least = 1e-10 * self.overall.mass.sum()
        if self.rule.merges_by_ward and self.folds is not None:
            loss = self.overall.mass[0] @ CRITERIA[self.rule.measure].loss(self.overall.prior)
            saved = sum(trial.gain for trial in self.taken)
            least = max(least, JOINT_TOLERANCE * saved * (1 - saved / loss))
        return bool(gain > least)

    def _take(self, trials: list[Trial]) -> None:
        variables = [trial.variable for trial in trials]
        self.taken += trials
        self.chains = trials[-1].chains
        self.candidates = self.candidates[~np.isin(self.candidates, variables)]
        self._unchecked += variables


def forward_search(
    source: Source, rule: SelectRule, keep: Sequence[Hashable], progress: bool | None
) -> Search:
    """Search the features of a source; those named in `keep` enter first."""
    if rule.max_features is not None and len(keep) > rule.max_features:
        raise ValueError(
            f"keep names {len(keep)} columns, more than max_features={rule.max_features}."
        )
    places = locate(source.feature_names, keep, "feature") if keep else []
    return Search(source, rule).run(source.features[places].tolist(), progress)


def promising(source: Source, context: Context, candidates: Array) -> Array:
    """The candidates that add most within the groups so far, if there are too many to try all."""
    if len(candidates) <= MOST_CANDIDATES:
        return candidates
    groups, classes, savings = context.groups, context.classes(source.sizes), []
    for batch in source.batches(candidates, groups * classes):
        tables = Tables.by_group(source.count_once(batch, context), len(batch), groups, classes)
        savings.append(held_out_saving(tables, groups))
    best = np.argsort(-np.concatenate(savings), kind="stable")[:MOST_CANDIDATES]
    return candidates[np.sort(best)]


def promising_pairs(source: Source, context: Context, candidates: Array, rows: float) -> Array:
    """Pairs of the first candidates, a row each, by what they add together; best first."""
    groups, classes = context.groups, context.classes(source.sizes)
    candidates = candidates[source.sizes[candidates] <= MOST_PAIRED_LEVELS][:MOST_PAIRED_COLUMNS]
    sizes = source.sizes[candidates]
    cells = np.minimum(np.outer(sizes, sizes) * groups * classes, rows)
    candidates = candidates[np.tril(cells, -1).sum(axis=1).cumsum() <= MOST_PAIRED_CELLS]
    if len(candidates) < 2:
        return np.zeros((0, 2), np.intp)
    contexts = [
        replace(context, path=(*context.path, source.unmerged(first, groups)))
        for first in candidates[:-1]
    ]
    savings = []
    for place, counted in enumerate(source.count(candidates[1:], contexts)):
        later = counted.where(counted.table >= place)
        rest, code = split(later.column, classes)
        group, level = split(rest, sizes[place])
        joint = replace(later, row=later.row * sizes[place] + level, column=group * classes + code)
        tables = Tables.by_group(joint, len(candidates) - 1, groups, classes)
        savings.append(held_out_saving(tables, groups)[place:])
    pairs = candidates[np.column_stack(np.triu_indices(len(candidates), 1))]
    return pairs[np.argsort(-np.concatenate(savings), kind="stable")]
