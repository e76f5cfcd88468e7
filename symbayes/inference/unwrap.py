"""Reading a model that is passed to a function, from below the layer that defines `Model`."""

from symbayes.errors import ModelError
from symbayes.inference.state import State


def state_of(model: object) -> State:
    state = getattr(model, "state", None)
    if not isinstance(state, State):
        raise ModelError(f"Expected a Model, but got a {type(model).__name__}.")
    return state
