"""The check for joins that repeat the rows being summed, averaged or counted."""
