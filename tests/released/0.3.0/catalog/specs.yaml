metric: {name: revenue, aliases: [sales], source: sales.csv, numerator: SUM(amount),
  timestamp_col: day, entities: [customer], format: "currency:USD", where: amount > 0}
---
metric: {name: ticket, source: sales.csv, numerator: SUM(amount), denominator: COUNT(*),
  timestamp_col: day, running: year}
---
metric: {name: lagged, expression: revenue / 2, rolling: 2 months, shift: 1 month}
---
slice: {name: country, where: country}
---
slice: {name: size, values: [{name: large, where: amount >= 20}]}
---
slice: {name: both, cross_product: [country, size]}
---
segment: {name: home, source: sales.csv, entity_id: customer, join_keys: [customer], where: country}
---
settings: {week_start: Sunday, fiscal_year_start: February, time_zone: Europe/Paris}
