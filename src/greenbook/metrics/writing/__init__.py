"""A result's rows for people, spreadsheets and programs."""
