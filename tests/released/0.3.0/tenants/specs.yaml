table: {name: sales, source: ../catalog/sales.csv, columns: [day, amount], access: customer = :who}
---
metric: {name: revenue, table: sales, numerator: SUM(amount), timestamp_col: day}
