"""What operators and config sections are built on: the Pydantic base, argument forms, messages and the registry."""
