"""Runs inside an environment (Python 3.7+): saves, loads, predicts and reports facts. It judges nothing."""
