"""SQLite files. A table is copied to Parquet, and then queried like any data file."""
