"""Trained systems: trees of immutable values that represent, enrol and score.

Back ends are the leaves, and wrappers such as `Normalised` take any system. Whatever grows with
the background comes as blocks to iterate, which may be a list or may be read on demand.
"""
