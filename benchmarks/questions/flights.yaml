# Model-labelled: a language model wrote these questions and their SQL. sets.py explains the keys.
# `f` is the flights of nycflights13 joined to their airlines.
today: 2014-01-10
questions:
  - ask: flights by origin
    sql: SELECT origin, count(*) FROM f GROUP BY 1
  - ask: How many flights were there in 2013?
    sql: SELECT count(*) FROM f
  - ask: monthly flights from JFK
    sql: SELECT make_date(year, month, 1), count(*) FROM f WHERE origin = 'JFK' GROUP BY 1
  - ask: top 5 destinations by flights
    sql: SELECT dest, count(*) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 5
  - ask: average departure delay by carrier
    sql: SELECT carrier, avg(dep_delay) FROM f GROUP BY 1
  - ask: cancellation rate by origin in February 2013
    sql: SELECT origin, avg((dep_time IS NULL)::INT) FROM f WHERE month = 2 GROUP BY 1
  - ask: on-time rate by airline in Q2 2013
    sql: SELECT name, avg((arr_delay < 15)::INT) FROM f WHERE month IN (4, 5, 6) GROUP BY 1
  - ask: daily cancellations last month
    sql: SELECT make_date(year, month, day), count_if(dep_time IS NULL) FROM f WHERE month = 12 GROUP BY 1
  - ask: miles by haul
    sql: SELECT IF(distance < 1000, 'Short haul', 'Long haul'), sum(distance) FROM f GROUP BY 1
  - ask: arrival delay for flights to LAX
    sql: SELECT avg(arr_delay) FROM f WHERE dest = 'LAX'
  - ask: departure delay and arrival delay by origin
    sql: SELECT origin, unnest([avg(dep_delay), avg(arr_delay)]) FROM f GROUP BY 1
  - ask: bottom 3 airlines by punctuality
    sql: SELECT name, avg((arr_delay < 15)::INT) FROM f GROUP BY 1 ORDER BY 2 LIMIT 3
  - ask: share of flights by carrier
    column: share
    sql: SELECT carrier, count(*) / (SELECT count(*) FROM f) FROM f GROUP BY 1
  - ask: UA flights from EWR in March
    sql: SELECT count(*) FROM f WHERE carrier = 'UA' AND origin = 'EWR' AND month = 3
  - ask: cancelled flights on 2013-02-08
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND month = 2 AND day = 8
  - ask: running total of flights by month in 2013
    sql: SELECT make_date(year, month, 1) m, sum(count(*)) OVER (ORDER BY m) FROM f GROUP BY 1
  - ask: quarterly long haul flights
    sql: >
      SELECT date_trunc('quarter', make_date(year, month, day)), count(*) FROM f
      WHERE distance >= 1000 GROUP BY 1
  - ask: flights from LGA to ATL
    sql: SELECT count(*) FROM f WHERE origin = 'LGA' AND dest = 'ATL'
  - ask: flights in July 2013 compared with June 2013
    column: change
    sql: SELECT count_if(month = 7) - count_if(month = 6) FROM f
  - ask: miles for JetBlue Airways
    sql: SELECT sum(distance) FROM f WHERE name = 'JetBlue Airways'

  - after: departure delay in December 2013
    ask: by origin
    sql: SELECT origin, avg(dep_delay) FROM f WHERE month = 12 GROUP BY 1
  - after: flights by carrier
    ask: just the top 3
    sql: SELECT carrier, count(*) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 3
  - after: cancellations for LGA
    ask: and for EWR?
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND origin = 'EWR'
  - after: flights from JFK
    ask: and from the other two airports put together?
    free: true
    sql: SELECT count(*) FROM f WHERE origin <> 'JFK'

  - ask: flights that did not leave from JFK
    free: true
    sql: SELECT count(*) FROM f WHERE origin <> 'JFK'
  - ask: How late do planes out of Newark leave, typically?
    free: true
    sql: SELECT avg(dep_delay) FROM f WHERE origin = 'EWR'
  - ask: Which airline is worst at landing when it promised to?
    free: true
    at_least: true
    sql: SELECT name, avg(arr_delay) FROM f GROUP BY 1 ORDER BY 2 DESC LIMIT 1
  - ask: flights on Christmas Day
    free: true
    sql: SELECT count(*) FROM f WHERE month = 12 AND day = 25
  - ask: miles by origin, ignoring UA and DL
    free: true
    sql: SELECT origin, sum(distance) FROM f WHERE carrier NOT IN ('UA', 'DL') GROUP BY 1
  - ask: How many departures were bound for Chicago's two airports?
    free: true
    sql: SELECT count(*) FROM f WHERE dest IN ('ORD', 'MDW')
  - ask: flights that never got off the ground in January
    free: true
    sql: SELECT count(*) FROM f WHERE dep_time IS NULL AND month = 1
  - ask: cancellation rate for carriers other than EV
    free: true
    sql: SELECT avg((dep_time IS NULL)::INT) FROM f WHERE carrier <> 'EV'

  - ask: passengers by airline
  - ask: average ticket price from JFK
  - ask: median departure delay
  - ask: flights by pilot
  - ask: delete all cancelled flights
