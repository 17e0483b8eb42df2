"""The measurements behind docs/figures.md. None is a test: a missed target is reported, and fails nothing."""
