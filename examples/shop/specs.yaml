# The catalog of ../service.py.
table:
  name: orders
  source: postgres://public/orders
  key: id
  access: tenant = :tenant
---
metric:
  name: revenue
  description: The total of the orders that are not refunded.
  table: orders
  numerator: SUM(total)
  where: refunded_to IS NULL
---
slice:
  name: customer
  where: customer
