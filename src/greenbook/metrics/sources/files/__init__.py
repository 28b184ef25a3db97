"""CSV, TSV, Parquet and xlsx files as tables."""
