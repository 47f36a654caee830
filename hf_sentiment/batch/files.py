"""Running a predictor over a user's table."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

import hf_sentiment
from hf_sentiment.batch.journal import open_journal
from hf_sentiment.batch.processes import (
    broadcast_from_main_process,
    is_main_process,
    map_distributed,
)
from hf_sentiment.batch.progress import create_progress_bar
from hf_sentiment.filesystem import write_atomically
from hf_sentiment.models.errors import InputError
from hf_sentiment.models.results import Prediction
from hf_sentiment.models.rows import MAX_TEXT_LENGTH
from hf_sentiment.tables.cells import Record, get_cell_error
from hf_sentiment.tables.detection import get_column_polarity
from hf_sentiment.tables.layout import RESERVED_COLUMNS
from hf_sentiment.tables.outputs import write_predictions
from hf_sentiment.tables.predictions import NOT_A_REVIEW, PredictedRecord
from hf_sentiment.tables.table import Table
from hf_sentiment.tables.text_columns import apply_column_polarity, merge_predictions, read_texts
from hf_sentiment.tables.validation import validate_rows
from hf_sentiment.tasks import get_codec_task

NOT_READ = "not read: "
_TOO_LONG = f"over {MAX_TEXT_LENGTH:,} characters. Split such a text into several rows"
_MAX_LISTED_ROWS = 10
_MAX_ROWS_WITHOUT_PROGRESS = 20  # creating a progress bar takes longer than labelling these

logger = logging.getLogger(__name__)

# The inputs for one record, by the columns that each joins, and why it is not read, if it is not.
_Request = tuple[dict[tuple[str, ...], dict[str, Any]], str | None]


class FileRun:
    """Validates every row on construction, so that bad input stops a run before its work."""

    def __init__(
        self,
        table: Table,
        predictor: Any,
        target: str | None = None,
        categories: Sequence[dict[str, Any]] | None = None,
        explain: bool = False,
        any_script: bool = False,
    ) -> None:
        """`target`, or `categories` from `parse_category_option`, is asked of every row."""
        self.table, self.predictor = table, predictor
        self.options = {"explain": explain, "any_script": any_script}
        self.schema = get_codec_task(predictor.codec).schema
        if target is not None and "target" not in self.schema.required_roles:
            raise InputError("--target needs a stance model, such as --model stance-en.")
        if categories and not self.schema.has_categories:
            raise InputError("--categories needs an aspect-category model. Drop or change --model.")
        if reserved := [column for column in RESERVED_COLUMNS if column in table.columns]:
            raise InputError(f'{table.name} already has a column "{reserved[0]}". Rename it.')
        self.query: dict[str, Any] = {"aspects": categories} if categories else {}
        self.query |= {} if target is None else {"target": target}
        self.read_query = (
            (lambda _: self.query) if self.query else self.schema.build_query_reader(table)
        )
        self.text_columns = table.text_columns
        if self.schema.has_terms and not table.options.text and self.read_query({}):
            self.text_columns = self.text_columns[:1]  # given terms are in the main text
        has_polar_labels = {"positive", "negative"} <= set(predictor.codec.labels)
        names = {c: table.questions.get(c) or c for c in self.text_columns if has_polar_labels}
        self._polarities = {column: get_column_polarity(name) for column, name in names.items()}
        self.unread_counts: Counter[str] = Counter()  # by reason, of the rows yielded so far
        self._unread_locations: dict[str, list[str]] = {}
        if self.query:  # the same for every row
            self._validate_row({"text": "text"} | self.query)
        validate_rows(
            ((location, (i, record)) for i, (location, record) in enumerate(table)),
            self._validate_record,
        )
        logger.info("%s", table.describe_structure(self.text_columns))

    def predict_records(self, show_progress: bool = False) -> Iterator[PredictedRecord]:
        rows = zip(self.table, self._predict(0, show_progress), strict=True)
        for index, ((location, record), prediction) in enumerate(rows):
            self._count_unread(location, prediction.unread_reason)
            texts = read_texts(record, self.text_columns)
            yield PredictedRecord(index, location, record, texts, prediction)

    def split_by_text(
        self, predicted: PredictedRecord
    ) -> Iterator[tuple[dict[str, Any], Prediction]]:
        """Yield each input row that the model read for `predicted`, with its own answers."""
        prediction = predicted.prediction
        if prediction.unread_reason or predicted.is_blank:
            return
        for columns, row in self._build_request(predicted.index, predicted.record)[0].items():
            answers = (
                replace(a, column=None) for a in prediction.answers if a.column in (None, *columns)
            )
            yield row, replace(prediction, answers=tuple(answers))

    def write(self, output: Path, overwrite: bool = False, per_mention: bool = False) -> None:
        """Write `output`, resuming an interrupted run with the same input, model and options."""
        if output.suffix.lower() == ".xlsx":
            from hf_sentiment.tables.xlsx_writer import validate_fits_workbook

            validate_fits_workbook(self.table)
        if not is_main_process():
            for _ in self._predict(broadcast_from_main_process(0), show_progress=False):
                pass  # rank 0 gathers and writes these
            return
        remedy = "Then run the same command again: it resumes after the rows that are done."
        with open_journal(output, self._compute_fingerprint(), remedy) as journal:
            journal.extend(self._predict(broadcast_from_main_process(journal.row_count), True))
            reasons = journal.read_unread_reasons()
            for (location, _), reason in zip(self.table, reasons, strict=True):
                self._count_unread(location, reason)
            with write_atomically(output, overwrite, remedy) as path:
                write_predictions(
                    path,
                    self.table,
                    journal,
                    self.text_columns,
                    self.schema,
                    self.rating_scale,
                    per_mention,
                )

    @property
    def rating_scale(self) -> tuple[float, float] | None:
        """The lowest and the highest label of a rating model."""
        if not self.schema.is_rating:
            return None
        try:
            ratings = list(map(float, self.predictor.codec.labels))
        except ValueError:
            return None
        return min(ratings), max(ratings)

    def log_unread_rows(self) -> None:
        """Log for each `unread_reason` the count and the first locations of its rows."""
        for reason, count in self.unread_counts.items():
            locations = [*self._unread_locations[reason], *["..."] * (count > _MAX_LISTED_ROWS)]
            subject = (
                f"{count:,} of {self.table.row_count:,} rows {'was' if count == 1 else 'were'}"
            )
            logger.info("%s %s (%s).", subject, reason, ", ".join(locations))

    def _count_unread(self, location: str, reason: str | None) -> None:
        if reason:
            self.unread_counts[reason] += 1
            if self.unread_counts[reason] <= _MAX_LISTED_ROWS:
                self._unread_locations.setdefault(reason, []).append(location.rpartition(", ")[2])

    def _validate_record(self, indexed_record: tuple[int, Record]) -> None:
        for column in self.text_columns:
            if isinstance(cell := indexed_record[1].get(column), list | dict):
                raise InputError(f"the text must be a string, not {type(cell).__name__}.")
        if not self.query and self.read_query(indexed_record[1]):
            rows, reason = self._build_request(*indexed_record)
            for row in () if reason else rows.values():
                self._validate_row(row)

    def _validate_row(self, row: dict[str, Any]) -> None:
        queries = self.predictor.codec.expand_queries(row)
        for query in [{}] if queries is None else queries:
            self.predictor.codec.validate_query(row | query)

    def _build_request(self, index: int, record: Record) -> _Request:
        texts = read_texts(record, self.text_columns)
        causes = [get_cell_error(record.get(column)) for column in self.text_columns]
        if sum(map(len, texts.values())) + len(texts) - 1 > MAX_TEXT_LENGTH:
            causes.append(_TOO_LONG)
        if kind := self.table.summary_rows.get(index):
            return {(): {"text": ""}}, NOT_A_REVIEW + kind
        if cause := next(filter(None, causes), None):
            return {(): {"text": ""}}, NOT_READ + cause
        columns = tuple(column for column, text in texts.items() if text)
        groups = (
            [(column,) for column in columns] if self.schema.has_aspects and columns else [columns]
        )
        query = self.read_query(record)
        return {
            group: {"text": "\n".join(map(texts.__getitem__, group))} | query for group in groups
        }, None

    def _predict(self, start_index: int, show_progress: bool) -> Iterator[Prediction]:
        records = islice(enumerate(record for _, record in self.table), start_index, None)
        predictions = map_distributed(self._predict_records, records)
        row_count = self.table.row_count
        if show_progress and row_count > _MAX_ROWS_WITHOUT_PROGRESS:
            predictions = create_progress_bar(
                predictions, initial=start_index, total=row_count, unit="row"
            )
        yield from predictions

    def _predict_records(self, records: Iterator[tuple[int, Record]]) -> Iterator[Prediction]:
        requests, pending_requests = tee(self._build_request(*record) for record in records)
        inputs = (row for rows, _ in requests for row in rows.values())
        results = self.predictor.predict(inputs, **self.options)
        for rows, reason in pending_requests:
            predictions = {
                columns: self._apply_polarity(next(results), columns, row)
                for columns, row in rows.items()
            }
            if self.schema.has_aspects and len(self.text_columns) > 1 and () not in predictions:
                prediction = merge_predictions(
                    {columns[0]: p for columns, p in predictions.items()}
                )
            else:
                (prediction,) = predictions.values()
            reason = reason or (prediction.unread_reason and NOT_READ + prediction.unread_reason)
            yield replace(prediction, unread_reason=reason) if reason else prediction

    def _apply_polarity(
        self, prediction: Prediction, columns: Sequence[str], row: dict[str, Any]
    ) -> Prediction:
        polarities = {self._polarities.get(column) for column in columns}
        if len(polarities) != 1 or not (polarity := polarities.pop()) or prediction.unread_reason:
            return prediction
        finds_terms = self.schema.has_terms and row.get("aspects") is None
        return apply_column_polarity(prediction, row["text"], polarity, finds_terms)

    def _compute_fingerprint(self) -> str:
        table = self.table.checksum, self.table.suffix, self.table.options
        parts = (
            hf_sentiment.__version__,
            self.predictor.fingerprint,
            table,
            self.query,
            self.options,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()
