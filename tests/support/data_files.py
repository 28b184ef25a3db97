"""Data files written for a test, and read back through the file backend."""

import openpyxl
from sqlglot import exp

from greenbook.metrics.sources.files.backend import FileBackend
from greenbook.metrics.specs.source import Source


class Files:
    def __init__(self, folder):
        self.folder, self.backend = folder, FileBackend()

    def source(self, name="sales.csv", sheet=""):
        return Source("file", str(self.folder / name), sheet)

    def save(self, content, name="sales.csv"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.source(name)

    def workbook(self, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(self.folder / "book.xlsx")
        return self.source("book.xlsx")

    def rows(self, source, select="*"):
        table = self.backend.run(exp.select(select).from_(self.backend.table(source)))
        return [tuple(row.values()) for row in table.to_pylist()]

    def column(self, *cells):
        source = self.save("key;value\n" + "".join(f"k;{cell}\n" for cell in cells))
        return [value for (value,) in self.rows(source, "value")]
