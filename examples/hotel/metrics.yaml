metric:
  name: revenue
  description: Money earned from stays. Cancelled bookings earn nothing.
  aliases: [sales, income]
  source: bookings.csv
  numerator: SUM(amount)
  where: status = 'stayed'
  timestamp_col: check_in
  entities: [guest]
  format: currency:EUR
---
metric:
  name: bookings
  description: Reservations made, whether or not they were kept
  aliases: [reservations]
  source: bookings.csv
  numerator: COUNT(*)
  timestamp_col: check_in
  entities: [guest]
---
metric:
  name: room_nights
  description: Nights that guests stayed
  aliases: [nights sold]
  source: bookings.csv
  numerator: SUM(nights)
  where: status = 'stayed'
  timestamp_col: check_in
  entities: [guest]
---
# A ratio
metric:
  name: cancellation_rate
  description: The part of all bookings that was cancelled
  aliases: [cancel rate]
  source: bookings.csv
  numerator: SUM(CASE WHEN status = 'cancelled' THEN 1 ELSE 0 END)
  denominator: COUNT(*)
  timestamp_col: check_in
  format: percentage
---
# Derived from other metrics
metric:
  name: average_daily_rate
  description: The price paid for one night in one room
  aliases: [ADR, nightly rate]
  expression: revenue / room_nights
  format: currency:EUR
---
# Rolling
metric:
  name: trailing_revenue
  description: Revenue of the three months up to each period's end
  aliases: [rolling revenue]
  expression: revenue
  rolling: 3 months
  format: currency:EUR
