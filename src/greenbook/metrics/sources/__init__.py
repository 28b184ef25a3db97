"""Where data lives: DuckDB, Postgres, Spark, and plain files."""
