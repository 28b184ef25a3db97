# Model-labelled: a language model wrote these questions and their SQL. docs/asking.md has the keys.
# `b` is the bookings joined to their hotels, and `s` is those that stayed.
today: 2026-01-15
questions:
  - question: monthly revenue in 2025
    sql: SELECT date_trunc('month', check_in), sum(amount) FROM s WHERE year(check_in) = 2025 GROUP BY 1
  - question: top 3 countries by revenue
    sql: SELECT country, sum(amount) FROM s GROUP BY 1 ORDER BY 2 DESC LIMIT 3
  - question: What is our total revenue?
    sql: SELECT sum(amount) FROM s
  - question: Bookings by channel in Q3 2024
    sql: SELECT channel, count(*) FROM b WHERE check_in BETWEEN '2024-07-01' AND '2024-09-30' GROUP BY 1
  - question: cancellation rate by channel
    sql: SELECT channel, avg((status = 'cancelled')::INT) FROM b GROUP BY 1
  - question: ADR by tier in 2025
    sql: SELECT tier, sum(amount) / sum(nights) FROM s WHERE year(check_in) = 2025 GROUP BY 1
  - question: sales for Germany last month
    sql: SELECT sum(amount) FROM s WHERE country = 'Germany' AND check_in >= '2025-12-01'
  - question: QUARTERLY ROOM NIGHTS FOR LISBON
    sql: SELECT date_trunc('quarter', check_in), sum(nights) FROM s WHERE city = 'Lisbon' GROUP BY 1
  - question: revenue and bookings by region
    sql: >
      SELECT CASE WHEN country = 'Japan' THEN 'Asia' WHEN country IN ('USA', 'Brazil') THEN 'Americas'
      ELSE 'Europe' END, sum(amount) FILTER (status = 'stayed'), count(*) FROM b GROUP BY 1
  - question: How many reservations were there in August 2025?
    sql: SELECT count(*) FROM b WHERE strftime(check_in, '%Y-%m') = '2025-08'
  - question: top 5 guests by revenue
    sql: SELECT guest, sum(amount) FROM s GROUP BY 1 ORDER BY 2 DESC LIMIT 5
  - question: bottom 2 hotels by room nights
    sql: SELECT name, sum(nights) FROM s GROUP BY 1 ORDER BY 2 LIMIT 2
  - question: share of revenue by room type
    sql: SELECT room_type, sum(amount) / (SELECT sum(amount) FROM s) FROM s GROUP BY 1
  - question: revenue in 2025 vs 2024
    sql: SELECT sum(IF(year(check_in) = 2025, amount, -amount)) FROM s
  - question: monthly trailing revenue in 2025
    sql: >
      SELECT m, sum(amount) FROM range(DATE '2025-01-01', DATE '2026-01-01', INTERVAL 1 MONTH) t(m)
      JOIN s ON check_in >= m - INTERVAL 2 MONTH AND check_in < m + INTERVAL 1 MONTH GROUP BY 1
  - question: revenue by city and channel last year
    sql: SELECT city, channel, sum(amount) FROM s WHERE year(check_in) = 2025 GROUP BY 1, 2
  - question: Suite revenue from the UK in 2024
    sql: SELECT sum(amount) FROM s WHERE room_type = 'Suite' AND country = 'UK' AND year(check_in) = 2024
  - question: Which hotel has the highest cancellation rate?
    at_least: true
    sql: SELECT name, avg((status = 'cancelled')::INT) FROM b GROUP BY 1 ORDER BY 2 DESC LIMIT 1
  - question: bookings from 2025-03-10 to 2025-03-20
    sql: SELECT count(*) FROM b WHERE check_in BETWEEN '2025-03-10' AND '2025-03-20'
  - question: top 2 channels by bookings in each city
    sql: >
      SELECT city, channel, count(*) FROM b GROUP BY 1, 2
      QUALIFY rank() OVER (PARTITION BY city ORDER BY count(*) DESC) <= 2

  - earlier: [revenue in 2025]
    question: now split that by country
    sql: SELECT country, sum(amount) FROM s WHERE year(check_in) = 2025 GROUP BY 1
  - earlier: [bookings by channel in 2025]
    question: what about 2024?
    sql: SELECT channel, count(*) FROM b WHERE year(check_in) = 2024 GROUP BY 1
  - earlier: [revenue by tier]
    question: France only
    sql: SELECT tier, sum(amount) FROM s WHERE country = 'France' GROUP BY 1
  - earlier: [revenue by city in 2025]
    question: room nights by channel
    sql: SELECT channel, sum(nights) FROM s GROUP BY 1
  - earlier: [revenue by country]
    question: leave out the two American ones
    sql: SELECT country, sum(amount) FROM s WHERE country NOT IN ('USA', 'Brazil') GROUP BY 1

  - question: revenue from everywhere but the UK
    sql: SELECT sum(amount) FROM s WHERE country <> 'UK'
  - question: bookings not made through an agency, by year
    sql: SELECT date_trunc('year', check_in), count(*) FROM b WHERE channel <> 'Agency' GROUP BY 1
  - question: How much money did Spanish visitors bring in during 2024?
    sql: SELECT sum(amount) FROM s WHERE country = 'Spain' AND year(check_in) = 2024
  - question: What does a night cost at our fanciest hotels?
    sql: SELECT sum(amount) / sum(nights) FROM s WHERE tier = 'Luxury'
  - question: How often do people who ring us up end up cancelling?
    sql: SELECT avg((status = 'cancelled')::INT) FROM b WHERE channel = 'Phone'
  - question: non-luxury revenue in 2025
    sql: SELECT sum(amount) FROM s WHERE tier <> 'Luxury' AND year(check_in) = 2025
  - question: room nights outside Europe
    sql: SELECT sum(nights) FROM s WHERE country IN ('USA', 'Brazil', 'Japan')
  - question: revenue over the three summer months of 2025, June through August
    sql: SELECT sum(amount) FROM s WHERE check_in BETWEEN '2025-06-01' AND '2025-08-31'

  - question: profit by hotel
  - question: What was the occupancy rate in July 2025?
  - question: revenue by guest age
  - question: forecast revenue for 2027
  - question: revenue lost to cancellations
