"""Which files a path, a glob or a folder names, and which tables a folder holds."""

import glob
import re
from pathlib import Path

from greenbook.core.errors import InputError, did_you_mean
from greenbook.metrics.sources.files.partitions import PARQUET_SUFFIXES, is_dataset, parquet_files
from greenbook.metrics.sources.files.sidecar import SUFFIX
from greenbook.metrics.specs.source import Source

_ENDING = re.compile(r"\.((csv|tsv)(\.gz)?|parquet|xls[xm]?)$", re.IGNORECASE)


def files_of(source: Source) -> list[Path]:
    path = Path(source.place)
    if path.is_file():
        return [path]
    if path.is_dir():
        if found := parquet_files(path):
            return found
        raise InputError(
            f"{path} is a folder with no Parquet files. Name its files, as in {path / '*.csv'}."
        )
    root = root_of(source)
    names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    found = [root / name for name in sorted(names) if _is_data(root / name)]
    if found := [each for each in found if _ENDING.search(each.name)] or found:
        return found
    near = did_you_mean(path.name, [each.name for each in root.iterdir()])
    raise InputError(f"No file matches {path}.{near or ' Check the path.'}")


def root_of(source: Source) -> Path:
    """Return the deepest existing folder.

    Only the rest is a glob, since a name may have brackets.
    """
    path = Path(source.place)
    return next((each for each in (path, *path.parents) if each.is_dir()), Path())


def _is_data(path: Path) -> bool:
    """`~$` marks the lock file that Excel keeps beside an open workbook."""
    return path.is_file() and not path.name.startswith((".", "~$")) and not path.match("*" + SUFFIX)


def tables_in(folder: Path | str) -> list[Source]:
    """Each data file, table of a workbook and Parquet dataset. The folder may itself be one."""
    folder = Path(folder).absolute()
    is_one_table = is_dataset(folder)
    sources = [Source("file", str(folder))] if is_one_table else []
    # Files that lie beside the partitions are tables of their own.
    has_parts = is_one_table and not any(folder.glob("*=*"))
    for path in sorted(folder.glob("*")):
        if path.is_dir():
            if not (is_one_table or path.name.startswith(".")) and is_dataset(path):
                sources.append(Source("file", str(path)))
        elif has_parts and path.suffix.lower() in PARQUET_SUFFIXES:
            continue
        elif _is_data(path) and _ENDING.search(path.name):
            sources += [Source("file", str(path), sheet) for sheet in _sheets(path)]
    return sources


def _sheets(path: Path) -> list[str]:
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xls"):
        return [""]
    from greenbook.metrics.sources.files.workbook import table_sheets

    try:
        sheets = table_sheets(path)
    except InputError:
        return [""]  # the reason is given when it is used
    return sheets if len(sheets) > 1 else [""]


def readable_name(source: Source) -> str:
    if source.kind == "sqlite":
        return "_".join(re.findall(r"[^\W_]+", source.table)) or "data"
    path = Path(source.place)
    stem = re.sub(r"\[.*?\]", "", _ENDING.sub("", path.name))
    words = re.findall(r"[^\W_]+", stem) or re.findall(r"[^\W_]+", path.parent.name)
    return "_".join([*words, *re.findall(r"[^\W_]+", source.table)]) or "data"
