"""A file of questions, each with its true answer."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import read_text


class Question(BaseModel):
    model_config = ConfigDict(frozen=True)

    question: str = Field(pattern=r"\S")
    earlier: list[str] = []
    sql: str | None = None
    duckdb: str | None = None  # the same statement, where `sql` is in another dialect
    rows: list[list[Any]] | int | None = None  # beside `values`, it may be their count
    values: list[float] | None = None
    at_least: bool = False  # a result with further rows is right too

    @property
    def has_answer(self) -> bool:
        is_empty = self.rows == [] and "sql" not in self.model_fields_set
        return bool(self.sql or self.duckdb or self.values or self.rows or is_empty)


class QuestionFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    questions: list[Question] = Field(min_length=1)
    today: date | None = None


def read_questions(path: Path) -> QuestionFile:
    text = read_text(path)
    try:
        written = (yaml.safe_load if path.suffix.lower() in (".yaml", ".yml") else json.loads)(text)
        return QuestionFile.model_validate(
            written if isinstance(written, dict) else {"questions": written}
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = (f"number {e + 1}" if isinstance(e, int) else e for e in first["loc"][:3])
        raise InputError(
            f"{path}: {', '.join(place)}: {first['msg']}. Write a list such as "
            '[{"question": "...", "sql": "SELECT ..."}].'
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read. Correct it: {error}") from None
