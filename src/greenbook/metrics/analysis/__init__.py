"""What is done with aggregates once they are back: it is the same for every engine."""
