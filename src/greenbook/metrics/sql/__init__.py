"""From a query to one SQLGlot tree for each table."""
