"""From a config and a call's inputs to the stages that a backend runs."""
