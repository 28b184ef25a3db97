"""A catalog, loaded from specs or from a dbt project. Start at `cache.py`."""
