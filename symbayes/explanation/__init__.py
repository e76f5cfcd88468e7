"""Derivations: the steps of a call, written out and checked."""

from symbayes.explanation.derivation import Derivation, explain

__all__ = ["Derivation", "explain"]
