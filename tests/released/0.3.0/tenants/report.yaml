report:
  title: Sales
  as_of: data
  panels:
    - ask: revenue in January 2024
    - query: {metrics: [revenue], days: March 2024}
    - {title: All, sql: SELECT sum(amount) + 1 AS more FROM sales}
