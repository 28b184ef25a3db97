# Every value of a column
slice:
  name: country
  description: Where the guest lives
  aliases: [market]
  where: country
---
slice:
  name: channel
  description: How the booking was made
  where: channel
---
slice:
  name: room_type
  where: room_type
---
# Named values
slice:
  name: region
  description: The guest's part of the world
  values:
    - {name: Europe, where: "country IN ('UK', 'Germany', 'France', 'Spain', 'Portugal')"}
    - {name: Americas, where: "country IN ('USA', 'Brazil')"}
    - {name: Asia, where: "country = 'Japan'"}
---
slice:
  name: stay_length
  aliases: [length of stay]
  values:
    - {name: Short, where: nights <= 2}
    - {name: Medium, where: nights BETWEEN 3 AND 6}
    - {name: Long, where: nights > 6}
---
# Columns of another table
segment:
  name: hotel
  aliases: [property]
  source: hotels.csv
  entity_id: id
  join_keys: [hotel_id]
  where: name
---
segment:
  name: city
  description: Where the hotel is
  source: hotels.csv
  entity_id: id
  join_keys: [hotel_id]
  where: city
---
segment:
  name: tier
  description: The hotel's class
  source: hotels.csv
  entity_id: id
  join_keys: [hotel_id]
  where: tier
