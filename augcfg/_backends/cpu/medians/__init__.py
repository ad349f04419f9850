"""The quick ways to a median, each for some windows and types."""
