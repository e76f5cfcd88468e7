"""A sample of labelled outcomes, whose counts are its distinct rows."""

from __future__ import annotations

import numpy as np

from symbayes.algebra.logs import plain_log
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Heading
from symbayes.inference.matrix.summary import Outcomes
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.integration.matrix.laws import MatrixMember
from symbayes.integration.matrix.parts import in_entries
from symbayes.selection.exact import Exact
from symbayes.selection.rows import Block, frequencies


def outcome_source(state: State, scored: State, purpose: str) -> Exact | None:
    """A block for each outcome that came up; None unless the model is of one such sample."""
    summary = scored.observed[0].matrices if scored.observed and len(scored.observed) == 1 else None
    row = state.valued.samples[0].row
    if not isinstance(summary, Outcomes) or not isinstance(row, MatrixMember) or scored.events:
        return None
    counts, chances = frequencies(summary.counts.floats[:, 0], 0), state.bind(row.values[0])
    seen = np.flatnonzero(counts)
    law, facts = posterior(state, ())._proper
    record(Heading(purpose))
    law, logs = in_entries(law, *(plain_log(chances[int(k), 0]) for k in seen))
    blocks = [Block(log, facts, counts=counts[[k]]) for k, log in zip(seen, logs, strict=True)]
    return Exact(state, law, facts, blocks, scored is not state)
