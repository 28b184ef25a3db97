# The columns that ad hoc SQL may read, and that the rows behind a figure show
table:
  name: bookings
  source: bookings.csv
  columns: [check_in, hotel_id, country, channel, room_type, nights, status, amount]
