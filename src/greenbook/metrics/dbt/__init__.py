"""Answers a query over a dbt project, for which MetricFlow writes the SQL."""
