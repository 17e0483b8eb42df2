"""The host: plans cells, builds environments, runs the probe in them, and judges what it reports."""
