metric:
  name: flights
  description: Scheduled departures from New York
  aliases: [departures]
  source: flights.parquet
  numerator: COUNT(*)
  timestamp_col: day_of_flight
  entities: [tailnum]
---
metric:
  name: miles
  description: Scheduled distance
  aliases: [distance]
  source: flights.parquet
  numerator: SUM(distance)
  timestamp_col: day_of_flight
  entities: [tailnum]
---
metric:
  name: departure_delay
  description: Mean minutes late in leaving
  aliases: [average departure delay]
  source: flights.parquet
  numerator: AVG(dep_delay)
  timestamp_col: day_of_flight
---
metric:
  name: arrival_delay
  description: Mean minutes late in landing
  aliases: [average arrival delay]
  source: flights.parquet
  numerator: AVG(arr_delay)
  timestamp_col: day_of_flight
---
metric:
  name: cancellations
  description: Flights that were cancelled and never left
  aliases: [cancelled flights]
  source: flights.parquet
  numerator: COUNT(*) - COUNT(dep_time)
  timestamp_col: day_of_flight
---
metric:
  name: cancellation_rate
  description: The part of all flights that was cancelled
  expression: cancellations / flights
  format: percentage
---
metric:
  name: on_time_rate
  description: The part of arrivals that was under 15 minutes late
  aliases: [punctuality]
  source: flights.parquet
  numerator: SUM(CASE WHEN arr_delay < 15 THEN 1 ELSE 0 END)
  denominator: COUNT(arr_delay)
  timestamp_col: day_of_flight
  format: percentage
---
slice: {name: origin, description: The airport of departure, where: origin}
---
slice: {name: destination, description: The airport of arrival, where: dest}
---
slice: {name: carrier, description: The airline's two-letter code, where: carrier}
---
slice:
  name: haul
  values:
    - {name: Short haul, where: distance < 1000}
    - {name: Long haul, where: distance >= 1000}
---
segment:
  name: airline
  source: airlines.parquet
  entity_id: carrier
  join_keys: [carrier]
  where: name
