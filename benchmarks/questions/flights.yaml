# Model-labelled: a language model wrote these questions and their SQL. docs/asking.md has the keys.
# `f` is the flights of nycflights13 joined to their airlines.
today: 2014-01-10
questions:
  - question: flights by origin
    sql: SELECT origin, count(*) FROM f GROUP BY 1
  - question: How many flights were there in 2013?
    sql: SELECT count(*) FROM f
  - question: monthly flights from JFK
    sql: SELECT make_date(year, month, 1), count(*) FROM f WHERE origin = 'JFK' GROUP BY 1
  - question: top 5 destinations by flights
    sql: SELECT dest, count(*) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 5
  - question: average departure delay by carrier
    sql: SELECT carrier, avg(dep_delay) FROM f GROUP BY 1
  - question: cancellation rate by origin in February 2013
    sql: SELECT origin, avg((dep_time IS NULL)::INT) FROM f WHERE month = 2 GROUP BY 1
  - question: on-time rate by airline in Q2 2013
    sql: SELECT name, avg((arr_delay < 15)::INT) FROM f WHERE month IN (4, 5, 6) GROUP BY 1
  - question: daily cancellations last month
    sql: SELECT make_date(year, month, day), count_if(dep_time IS NULL) FROM f WHERE month = 12 GROUP BY 1
  - question: miles by haul
    sql: SELECT IF(distance < 1000, 'Short haul', 'Long haul'), sum(distance) FROM f GROUP BY 1
  - question: arrival delay for flights to LAX
    sql: SELECT avg(arr_delay) FROM f WHERE dest = 'LAX'
  - question: departure delay and arrival delay by origin
    sql: SELECT origin, avg(dep_delay), avg(arr_delay) FROM f GROUP BY 1
  - question: bottom 3 airlines by punctuality
    sql: SELECT name, avg((arr_delay < 15)::INT) FROM f GROUP BY 1 ORDER BY 2 LIMIT 3
  - question: share of flights by carrier
    sql: SELECT carrier, count(*) / (SELECT count(*) FROM f) FROM f GROUP BY 1
  - question: UA flights from EWR in March
    sql: SELECT count(*) FROM f WHERE carrier = 'UA' AND origin = 'EWR' AND month = 3
  - question: cancelled flights on 2013-02-08
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND month = 2 AND day = 8
  - question: running total of flights by month in 2013
    sql: SELECT make_date(year, month, 1) m, sum(count(*)) OVER (ORDER BY m) FROM f GROUP BY 1
  - question: quarterly long haul flights
    sql: >
      SELECT date_trunc('quarter', make_date(year, month, day)), count(*) FROM f
      WHERE distance >= 1000 GROUP BY 1
  - question: flights from LGA to ATL
    sql: SELECT count(*) FROM f WHERE origin = 'LGA' AND dest = 'ATL'
  - question: flights in July 2013 compared with June 2013
    sql: SELECT count_if(month = 7) - count_if(month = 6) FROM f
  - question: miles for JetBlue Airways
    sql: SELECT sum(distance) FROM f WHERE name = 'JetBlue Airways'

  - earlier: [departure delay in December 2013]
    question: by origin
    sql: SELECT origin, avg(dep_delay) FROM f WHERE month = 12 GROUP BY 1
  - earlier: [flights by carrier]
    question: just the top 3
    sql: SELECT carrier, count(*) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 3
  - earlier: [cancellations for LGA]
    question: and for EWR?
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND origin = 'EWR'
  - earlier: [flights from JFK]
    question: and from the other two airports put together?
    sql: SELECT count(*) FROM f WHERE origin <> 'JFK'

  - question: flights that did not leave from JFK
    sql: SELECT count(*) FROM f WHERE origin <> 'JFK'
  - question: How late do planes out of Newark leave, typically?
    sql: SELECT avg(dep_delay) FROM f WHERE origin = 'EWR'
  - question: Which airline is worst at landing when it promised to?
    at_least: true
    sql: SELECT name, avg(arr_delay) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 1
  - question: flights on Christmas Day
    sql: SELECT count(*) FROM f WHERE month = 12 AND day = 25
  - question: miles by origin, ignoring UA and DL
    sql: SELECT origin, sum(distance) FROM f WHERE carrier NOT IN ('UA', 'DL') GROUP BY 1
  - question: How many departures were bound for Chicago's two airports?
    sql: SELECT count(*) FROM f WHERE dest IN ('ORD', 'MDW')
  - question: flights that never got off the ground in January
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND month = 1
  - question: cancellation rate for carriers other than EV
    sql: SELECT avg((dep_time IS NULL)::INT) FROM f WHERE carrier <> 'EV'

  - question: passengers by airline
  - question: average ticket price from JFK
  - question: median departure delay
  - question: flights by pilot
  - question: delete all cancelled flights
