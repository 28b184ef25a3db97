# greenbook metrics report weekly -C examples/hotel --output weekly.html
report:
  title: Weekly hotel report
  # The made-up bookings end with 2025, so dates count from there, and the report says so.
  # With live data, remove this line.
  as_of: data
  panels:
    - title: The week at a glance
      ask: revenue, bookings, ADR and cancellation rate last week vs the previous week
    - title: Revenue, week by week
      query: {metrics: [revenue], period: weekly, days: last 8 weeks}
    - title: Revenue by hotel
      ask: revenue by hotel last week vs the previous week
    - title: Where the bookings came from
      ask: share of bookings by channel last week
    - title: Our five largest markets, over four weeks
      ask: top 5 countries by revenue in the last 4 weeks
    - title: Monthly revenue against the year before
      query: {metrics: [revenue], period: monthly, days: last 12 months, comparison: year}
