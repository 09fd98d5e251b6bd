"""One step of a selection."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array, Link
from pdcat._measures.association import trade_off
from pdcat._measures.tables import Tables
from pdcat._results.frames import members_of
from pdcat._results.state import State, codebook_from, codebook_state, layers_from, layers_state
from pdcat._sources.cells import Tally


@dataclass(frozen=True, eq=False)
class SelectedStep:
    """A feature, the segments that it leads to, and the class shares that they predict."""

    book: AnyCodebook
    link: Link
    seen: Array  # which of the link's pairs had rows
    shares: Array  # segments × classes
    tally: Tally  # layers × segments × classes
    tau_held_out: float

    @property
    def labels(self) -> list[str]:
        """The names of the segments."""
        return segment_labels(len(self.shares))

    def row(self) -> dict[str, Any]:
        """The step's row in ``Selection.steps``."""
        measures = trade_off(Tables.of_tally(Tally(self.tally.layers[:, None])))
        return {
            "feature": self.book.name,
            "levels": int(self.seen.sum()),
            "groups": len(self.shares),
            **{name: values[0] for name, values in measures.items()},
            "tau_held_out": self.tau_held_out,
        }

    def members(self, earlier: list[str] | None) -> list[list[Any]]:
        """Each segment's levels; after the first step, its (earlier segment, level) pairs."""
        segments, codes = np.divmod(self.link.keys[self.seen], self.link.levels)
        items = self.book.levels[codes].tolist()
        if earlier is not None:
            items = [
                (earlier[segment], item) for segment, item in zip(segments, items, strict=True)
            ]
        return members_of(self.link.groups[self.seen], items, len(self.shares))

    def state(self) -> State:
        """The step as plain values."""
        segments, codes = np.divmod(self.link.keys, self.link.levels)
        return {
            "variable": codebook_state(self.book),
            "from_segment": segments.tolist(),
            "level": codes.tolist(),
            "to_segment": self.link.groups.tolist(),
            "seen": self.seen.astype(int).tolist(),
            "shares": self.shares.tolist(),
            "tau_held_out": self.tau_held_out,
            **layers_state(self.tally.layers),
        }

    @classmethod
    def from_state(cls, state: State) -> SelectedStep:
        """Undo `state`."""
        book = codebook_from(state["variable"])
        keys = np.array(state["from_segment"]) * len(book) + state["level"]
        link = Link(len(book), keys, np.array(state["to_segment"]))
        seen, shares = np.array(state["seen"], bool), np.array(state["shares"])
        return cls(book, link, seen, shares, Tally(layers_from(state)), state["tau_held_out"])


def segment_labels(count: int) -> list[str]:
    """Names that sort in the order of the segments."""
    return [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]
