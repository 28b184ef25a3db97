# Model-labelled: a language model wrote these questions and their SQL. docs/asking.md has the keys.
# gyms.py writes the tables, and gyms_catalog.yaml is their catalog.
today: 2026-01-15
questions:
  # Totals and dates
  - question: takings 2024
    sql: SELECT sum(amount) FROM payments WHERE NOT refunded AND year(paid_on) = 2024
  - question: check-ins last month
    sql: SELECT count(*) FROM visits WHERE visited_at::DATE BETWEEN '2025-12-01' AND '2025-12-31'
  - question: refund rate Q2 2025
    sql: SELECT avg(refunded::INT) FROM payments WHERE paid_on BETWEEN '2025-04-01' AND '2025-06-30'
  - question: How many new members did we sign up last year?
    sql: SELECT count(*) FROM members WHERE year(joined_on) = 2025
  - question: How many active members did we have last quarter?
    sql: >
      SELECT count(DISTINCT member_id) FROM visits WHERE visited_at::DATE BETWEEN '2025-10-01' AND
      '2025-12-31'
  - question: What was our revenue from 10 March to 23 March 2025 inclusive?
    sql: >
      SELECT sum(amount) FROM payments WHERE NOT refunded AND paid_on BETWEEN '2025-03-10' AND
      '2025-03-23'
  - question: hi, can you remind me how much we gave away in discounts in the first half of 2025?
    sql: >
      SELECT sum(discount) FROM payments WHERE NOT refunded AND paid_on BETWEEN '2025-01-01' AND
      '2025-06-30'
  - question: how many trasnactions have we had since the start of September 2025
    sql: SELECT count(*) FROM payments WHERE paid_on >= '2025-09-01'
  - question: Just curious, how long does the average visit last?
    sql: SELECT avg(minutes) FROM visits
  # Filters
  - question: Riverside sales Nov 2025
    sql: >
      SELECT sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND c.name
      = 'Riverside' AND paid_on BETWEEN '2025-11-01' AND '2025-11-30'
  - question: yoga visits Manchester 2025
    sql: >
      SELECT count(*) FROM visits JOIN clubs c ON c.id = club_id WHERE activity = 'Yoga' AND city =
      'Manchester' AND year(visited_at) = 2025
  - question: weekend footfall 2024
    sql: SELECT count(*) FROM visits WHERE isodow(visited_at) >= 6 AND year(visited_at) = 2024
  - question: How much revenue did personal training bring in from Premium members in 2025?
    sql: >
      SELECT sum(amount) FROM payments JOIN members m ON m.id = member_id WHERE NOT refunded AND
      product = 'Personal Training' AND plan = 'Premium' AND year(paid_on) = 2025
  - question: How many payments were made in cash at the Bullring club?
    sql: >
      SELECT count(*) FROM payments JOIN clubs c ON c.id = club_id WHERE payment_method = 'Cash' AND
      c.name = 'Bullring'
  - question: How many members from Ireland joined in 2024?
    sql: SELECT count(*) FROM members WHERE home_country = 'Ireland' AND year(joined_on) = 2024
  - question: I need the combined takings for Leeds and Nottingham last year, just the one number please
    sql: >
      SELECT sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND city IN
      ('Leeds', 'Nottingham') AND year(paid_on) = 2025
  - question: whats the avg visit length for swiming at Seafront
    sql: >
      SELECT avg(minutes) FROM visits JOIN clubs c ON c.id = club_id WHERE activity = 'Swimming' AND
      c.name = 'Seafront'
  # Exclusions
  - question: 2025 revenue excl. London
    sql: >
      SELECT sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND city <>
      'London' AND year(paid_on) = 2025
  - question: visits by activity, not weights or cardio
    sql: >
      SELECT activity, count(*) FROM visits WHERE activity NOT IN ('Weights', 'Cardio') GROUP BY 1
  - question: Show the average payment by product, leaving out towels.
    sql: >
      SELECT product, avg(amount) FROM payments WHERE NOT refunded AND product <> 'Towel' GROUP BY 1
  - question: How many visits in 2025 were by members who are not on the Student plan?
    sql: >
      SELECT count(*) FROM visits JOIN members m ON m.id = member_id WHERE plan <> 'Student' AND
      year(visited_at) = 2025
  - question: ok so ignoring anything paid by voucher, what did each region do in sales last quarter?
    sql: >
      SELECT region, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND
      payment_method <> 'Voucher' AND paid_on BETWEEN '2025-10-01' AND '2025-12-31' GROUP BY 1
  # Breakdowns
  - question: revenue per club
    sql: >
      SELECT c.name, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded
      GROUP BY 1
  - question: monthly joiners 2024
    sql: >
      SELECT date_trunc('month', joined_on), count(*) FROM members WHERE year(joined_on) = 2024
      GROUP BY 1
  - question: dwell time by plan
    sql: SELECT plan, avg(minutes) FROM visits JOIN members m ON m.id = member_id GROUP BY 1
  - question: payments and refunds by payment method
    sql: >
      SELECT payment_method, count(*), count(*) FILTER (refunded) FROM payments GROUP BY 1
  - question: Break down last year's revenue by region and product.
    sql: >
      SELECT region, product, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT
      refunded AND year(paid_on) = 2025 GROUP BY 1, 2
  - question: Show quarterly active members for Ironworks in 2025.
    sql: >
      SELECT date_trunc('quarter', visited_at), count(DISTINCT member_id) FROM visits JOIN clubs c
      ON c.id = club_id WHERE c.name = 'Ironworks' AND year(visited_at) = 2025 GROUP BY 1
  - question: What are the total visits for each day of the week?
    sql: SELECT dayname(visited_at), count(*) FROM visits GROUP BY 1
  - question: could you pull massage revenue year by year for me? its for the board pack
    sql: >
      SELECT date_trunc('year', paid_on), sum(amount) FROM payments WHERE NOT refunded AND product =
      'Massage' GROUP BY 1
  - question: Morning! Daily check-ins for December 2025 when you get a sec, thanks
    sql: >
      SELECT visited_at::DATE, count(*) FROM visits WHERE visited_at::DATE BETWEEN '2025-12-01' AND
      '2025-12-31' GROUP BY 1
  - question: refund rate by payment methd for last year pls
    sql: >
      SELECT payment_method, avg(refunded::INT) FROM payments WHERE year(paid_on) = 2025 GROUP BY 1
  # Rankings
  - question: top 5 members by revenue
    sql: >
      SELECT m.name, sum(amount) FROM payments JOIN members m ON m.id = member_id WHERE NOT refunded
      GROUP BY 1 ORDER BY 2 DESC LIMIT 5
  - question: bottom 3 gyms by footfall 2025
    sql: >
      SELECT c.name, count(*) FROM visits JOIN clubs c ON c.id = club_id WHERE year(visited_at) =
      2025 GROUP BY 1 ORDER BY 2 LIMIT 3
  - question: best month for sales in 2024
    sql: >
      SELECT date_trunc('month', paid_on), sum(amount) FROM payments WHERE NOT refunded AND
      year(paid_on) = 2024 GROUP BY 1 ORDER BY 2 DESC LIMIT 1
    at_least: true
  - question: Which club had the highest refund rate in 2025?
    sql: >
      SELECT c.name, avg(refunded::INT) FROM payments JOIN clubs c ON c.id = club_id WHERE
      year(paid_on) = 2025 GROUP BY 1 ORDER BY 2 DESC LIMIT 1
    at_least: true
  - question: What is the top activity by visits in each region?
    sql: >
      SELECT region, activity, count(*) FROM visits JOIN clubs c ON c.id = club_id GROUP BY 1, 2
      QUALIFY rank() OVER (PARTITION BY region ORDER BY count(*) DESC) = 1
  - question: I want to send out a few thank-you cards, who were the 3 members with the most visits last year?
    sql: >
      SELECT m.name, count(*) FROM visits JOIN members m ON m.id = member_id WHERE year(visited_at)
      = 2025 GROUP BY 1 ORDER BY 2 DESC LIMIT 3
  - question: wich city brought in the least revenue last quarter
    sql: >
      SELECT city, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND
      paid_on BETWEEN '2025-10-01' AND '2025-12-31' GROUP BY 1 ORDER BY 2 LIMIT 1
    at_least: true
  # Thresholds
  - question: clubs with revenue over £20k in 2025
    sql: >
      SELECT c.name, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND
      year(paid_on) = 2025 GROUP BY 1 HAVING sum(amount) > 20000
  - question: Which members have at least 150 visits?
    sql: >
      SELECT m.name, count(*) FROM visits JOIN members m ON m.id = member_id GROUP BY 1 HAVING
      count(*) >= 150
  - question: Which activities had fewer than 500 visits in 2024?
    sql: >
      SELECT activity, count(*) FROM visits WHERE year(visited_at) = 2024 GROUP BY 1 HAVING count(*)
      < 500
  - question: bit worried about this one - which clubs have a refund rate above 6%?
    sql: >
      SELECT c.name, avg(refunded::INT) FROM payments JOIN clubs c ON c.id = club_id GROUP BY 1
      HAVING avg(refunded::INT) > 0.06
  # Shares
  - question: revenue share by product 2025
    sql: >
      SELECT product, sum(amount) / sum(sum(amount)) OVER () FROM payments WHERE NOT refunded AND
      year(paid_on) = 2025 GROUP BY 1
  - question: '% of visits by plan'
    sql: >
      SELECT plan, count(*) / sum(count(*)) OVER () FROM visits JOIN members m ON m.id = member_id
      GROUP BY 1
  - question: What share of last year's revenue came from the North?
    sql: >
      SELECT sum(amount) FILTER (region = 'North') / sum(amount) FROM payments JOIN clubs c
      ON c.id = club_id WHERE NOT refunded AND year(paid_on) = 2025
    at_least: true
  - question: any idea what percentage of our transactions are paid by direct debit?
    sql: SELECT avg((payment_method = 'Direct Debit')::INT) FROM payments
    at_least: true
  - question: For Camden Lock only, I'd love to see what proportion of the visits each activity makes up
    sql: >
      SELECT activity, count(*) / sum(count(*)) OVER () FROM visits JOIN clubs c ON c.id = club_id
      WHERE c.name = 'Camden Lock' GROUP BY 1
  # Comparisons
  - question: North vs South revenue 2025
    sql: >
      SELECT region, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND
      region IN ('North', 'South') AND year(paid_on) = 2025 GROUP BY 1
  - question: 2025 visits by region, YoY % change
    sql: >
      SELECT region, count(*) FILTER (year(visited_at) = 2025) / count(*) FILTER (year(visited_at) =
      2024) - 1 FROM visits JOIN clubs c ON c.id = club_id GROUP BY 1
  - question: By how much did revenue change in 2025 compared with 2024?
    sql: >
      SELECT sum(amount) FILTER (year(paid_on) = 2025) - sum(amount) FILTER (year(paid_on) = 2024)
      FROM payments WHERE NOT refunded
  - question: Which club's revenue grew the most in pounds from 2024 to 2025?
    sql: >
      SELECT c.name, sum(amount) FILTER (year(paid_on) = 2025) - sum(amount) FILTER (year(paid_on) =
      2024) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded GROUP BY 1 ORDER BY 2
      DESC LIMIT 1
    at_least: true
  - question: were check-ins up or down last month compared to the month before, and by how many?
    sql: >
      SELECT count(*) FILTER (visited_at::DATE BETWEEN '2025-12-01' AND '2025-12-31') - count(*)
      FILTER (visited_at::DATE BETWEEN '2025-11-01' AND '2025-11-30') FROM visits
  - question: settle an argument for me, how does the average visit length for yoga compare with boxing?
    sql: SELECT activity, avg(minutes) FROM visits WHERE activity IN ('Yoga', 'Boxing') GROUP BY 1
  - question: How did Q4 2025 takings comapre with the same quarter a year earlier?
    sql: >
      SELECT sum(amount) FILTER (paid_on BETWEEN '2025-10-01' AND '2025-12-31') - sum(amount) FILTER
      (paid_on BETWEEN '2024-10-01' AND '2024-12-31') FROM payments WHERE NOT refunded
  - question: Compare the number of sign-ups on the Basic and Premium plans in 2023.
    sql: >
      SELECT plan, count(*) FROM members WHERE plan IN ('Basic', 'Premium') AND year(joined_on) =
      2023 GROUP BY 1
  # Follow-ups
  - question: and 2024?
    earlier: [revenue by city in 2025]
    sql: >
      SELECT city, sum(amount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded AND
      year(paid_on) = 2024 GROUP BY 1
  - question: Split that by activity.
    earlier: ["How many visits did we have last quarter?"]
    sql: >
      SELECT activity, count(*) FROM visits WHERE visited_at::DATE BETWEEN '2025-10-01' AND
      '2025-12-31' GROUP BY 1
  - question: just Premium
    earlier: [revenue by product]
    sql: >
      SELECT product, sum(amount) FROM payments JOIN members m ON m.id = member_id WHERE NOT
      refunded AND plan = 'Premium' GROUP BY 1
  - question: thanks, and what about Deansgate?
    earlier: [visits at Kirkstall in 2025]
    sql: >
      SELECT count(*) FROM visits JOIN clubs c ON c.id = club_id WHERE c.name = 'Deansgate' AND
      year(visited_at) = 2025
  - question: Show the same for discounts instead.
    earlier: [revenue by region in 2024]
    sql: >
      SELECT region, sum(discount) FROM payments JOIN clubs c ON c.id = club_id WHERE NOT refunded
      AND year(paid_on) = 2024 GROUP BY 1
  - question: hmm that's a lot of rows, can I have only the top 2?
    earlier: [visits by club]
    sql: >
      SELECT c.name, count(*) FROM visits JOIN clubs c ON c.id = club_id GROUP BY 1 ORDER BY 2 DESC
      LIMIT 2
  # No answer in the catalog
  - question: churn rate by club
  - question: profit per gym 2025
  - question: Glasgow revenue last year
  - question: median visit length
  - question: How many pilates visits did we have in 2025?
  - question: What was the revenue from members aged over 60?
  - question: How many members cancelled last quarter?
  - question: What is our revenue by activity?
  - question: can you show me visits by trainer for last month? want to see who's busiest
  - question: how much did we take through Apple Pay last year, roughly?
  - question: quick one, how many new members came from referals in 2025
  - question: what were check-ins like on rainy days last year?
  - question: What will revenue be next quarter?
