"""The cells of delimited text as Excel, R or OpenFace saves it."""

import csv
import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from dpg_tf.data.header import Vocabulary
from dpg_tf.errors import InputError
from dpg_tf.labels import MISSING_MARKS

HEAD_LINES = 100
CHUNK_CELLS = 2_000_000
_SEPARATORS = ",;\t| "
_LONGEST_LINE = 100_000


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a user's text file; whatever fails while it is read becomes an InputError."""
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeError:
        raise InputError(f'{path}: is not UTF-8 text; save it as "CSV UTF-8".') from None
    except (OSError, EOFError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{path}: cannot be read: {cause}") from None


class DelimitedText:
    """A header, and the rows in chunks. Title lines above the header are passed over.

    For a format that has no header, `header` stands in; the rows begin at the first number.
    """

    def __init__(
        self,
        path: Path,
        vocabulary: Vocabulary,
        header: Sequence[str] = (),
        opener: Callable[[Path], AbstractContextManager[TextIO]] = open_text,
    ) -> None:
        self._path, self._vocabulary, self._open = path, vocabulary, opener
        with opener(path) as file:
            lines = [file.readline(_LONGEST_LINE) for _ in range(HEAD_LINES)]
            find = self._find_numbers if header else self._find_header
            self._line, self._separator = find(lines)
            self.header = list(header) or _split(lines[self._line - 1], self._separator)
            body = lines[self._line :]
            rows = [_split(line, self._separator) for line in body if line.strip()]
        if not header and _has_row_names(self.header, rows):
            self.header.insert(0, "")
        self._width = max(map(len, [self.header, *rows])) + 1
        has_decimal_comma = self._separator != "," and re.search(r"\d,\d", "".join(body))
        self._decimal = "," if has_decimal_comma else "."

    def _find_header(self, lines: list[str]) -> tuple[int, str]:
        """The number of the first line that names the most known columns, and its separator."""
        best, most = (0, ""), 0
        for number, line in enumerate(lines, 1):
            for separator in _SEPARATORS:
                if (known := self._vocabulary.count_known(_split(line, separator))) > most:
                    best, most = (number, separator), known
        if not most:
            raise InputError(
                f"{self._path}: has no header in its first {HEAD_LINES} lines; "
                f"expected a line such as {self._vocabulary.example}."
            )
        return best

    def _find_numbers(self, lines: list[str]) -> tuple[int, str]:
        """How many lines stand above the first row of numbers, and its separator."""
        for above, line in enumerate(lines):
            if re.match(r'[ "]*\d[\d.eE+]*"?( *[,;\t|]| +"?\d)|.*[,;\t|][ "]*\d\W*$', line):
                return above, next((mark for mark in ";\t|," if mark in line), " ")
        raise InputError(f"{self._path}: has no lines of numbers, such as 1,0.")

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Rows indexed by line number; columns by position, with spare ones for stray cells."""
        columns = range(self._width)
        text = self._vocabulary.text_places(self.header)
        with self._open(self._path) as file:
            for _ in range(self._line):  # pandas's skiprows would count a two-line title as one
                file.readline()
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=self._separator,
                    decimal=self._decimal,
                    names=columns,
                    index_col=False,
                    dtype=dict.fromkeys(text, "str"),
                    keep_default_na=False,
                    na_values={i: [""] if i in text else MISSING_MARKS for i in columns},
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=CHUNK_CELLS // len(columns),
                ):
                    yield chunk.set_axis(chunk.index + self._line + 1)
            except pd.errors.ParserError as error:
                raise InputError(f"{self._path}: {self._explain(str(error))}") from None

    def _explain(self, error: str) -> str:
        if found := re.search(r"fields in line (\d+)", error):
            return f"row {int(found[1]) + self._line} has more cells than the header."
        if found := re.search(r"string starting at row (\d+)", error):
            return f"row {int(found[1]) + self._line + 1} opens a quotation that is never closed."
        return f"cannot be read: {error}"


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table starts each row with a unique name that the header has no cell for."""
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )
