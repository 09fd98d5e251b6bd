"""Put codebooks and a back end together as a source."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array
from pdcat._levels.joint import Joint
from pdcat._levels.values import index_of
from pdcat._sources.naming import Column, name_of
from pdcat._sources.plan import Plan
from pdcat._sources.source import Counter, Source


def joint_codebook(
    joint: Joint, books: Mapping[Column, Codebook], combinations: Array, plan: Plan
) -> JointCodebook:
    """The codebook of a joint whose observed combinations are known."""
    dropna = plan.options.dropna
    whole_only = dropna is True or (bool(dropna) and joint in plan.targets)
    parts = [books[column] for column in joint.columns]
    return JointCodebook.of(joint.name, parts, combinations, whole_only=whole_only)


def assemble(
    plan: Plan, books: Sequence[AnyCodebook], counter: Callable[[Array], Counter]
) -> Source:
    """Describe the variables. `counter` makes the back end, given their numbers of codes."""
    number = {variable: i for i, variable in enumerate(plan.variables)}
    sizes = np.array([max(len(book), 1) for book in books])
    return Source(
        counter(sizes),
        codebook=books.__getitem__,
        sizes=sizes,
        missing=np.where([book.missing for book in books], sizes - 1, -1),
        serial=np.array([book.serial for book in books]),
        features=np.array([number[feature] for feature in plan.features], np.intp),
        feature_names=index_of(map(name_of, plan.features), name="feature"),
        targets=np.array([number[target] for target in plan.targets], np.intp),
        dropna=plan.options.dropna,
    )
