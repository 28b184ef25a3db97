"""Ad hoc SQL: one checked SELECT over the columns that a catalog lists."""
