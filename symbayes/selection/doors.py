"""The methods of `Model` that lead into this package."""

from symbayes.inference.state import State


class CriteriaDoors:
    state: State
