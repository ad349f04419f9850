"""Keyed randomness: from a sample's key and an argument's form to the numbers that an operator gets."""
