"""Metric, slice and segment definitions, read from YAML and checked."""
