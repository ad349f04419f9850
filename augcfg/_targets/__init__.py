"""Targets: the named inputs of a call. `target.py` has the protocol, and each kind of target has a module."""
