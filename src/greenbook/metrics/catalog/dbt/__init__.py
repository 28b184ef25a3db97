"""A dbt project as a catalog. Only `layer` imports MetricFlow."""
