"""A place that a reply cites."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Source:
    """`was_sent` is False if the model was never given that text, and so may have made it up.

    `first` and `last` count from 1. `quote` is set where the reply cited words and not numbers.
    """

    file: str
    unit: Literal["line", "page"] | None = None
    first: int | None = None
    last: int | None = None
    was_sent: bool = True
    quote: str | None = None

    def __str__(self) -> str:
        if not self.unit:
            return f'{self.file}, "{self.quote}"' if self.quote else self.file
        if self.first == self.last:
            return f"{self.file}, {self.unit} {self.first}"
        return f"{self.file}, {self.unit}s {self.first}-{self.last}"
