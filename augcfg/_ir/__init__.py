"""The intermediate representation: the primitives that operators lower to, and the stages that backends run."""
