"""Base classes, row features and file readers of the loading scripts."""

import csv
import gzip
import json
import lzma
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path
from typing import IO, Any, ClassVar

import datasets
import pyarrow as pa

from hf_sentiment.corpora.downloads import download_file, load_origins
from hf_sentiment.corpora.splits import assign_folds
from hf_sentiment.filesystem import compute_file_checksum
from hf_sentiment.models.errors import InputError
from hf_sentiment.models.rows import Row

STRING = datasets.Value("string")
LABELLED_SPAN = {"start": datasets.Value("int32"), "end": datasets.Value("int32"), "label": STRING}
TERM_FEATURES = datasets.Features({"text": STRING, "aspects": datasets.List(LABELLED_SPAN)})
CATEGORY_FEATURES = datasets.Features(
    {"text": STRING, "aspects": datasets.List({"aspect": STRING, "label": STRING})}
)
POLARITY_FEATURES, RATING_FEATURES, STANCE_FEATURES = (
    datasets.Features(dict.fromkeys(("text", *query_columns, "label"), STRING))
    for query_columns in ((), ("user", "product"), ("target",))
)
NONE_STATED = "None stated"
NO_LICENCE = "No licence is stated; treat it as for research only"

Files = dict[str, dict[str, str]]  # subset -> split -> space-separated file names

_BATCH_SIZE = 1000
_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".xz": lzma.open}


@dataclass
class CorpusConfig(datasets.BuilderConfig):
    paths: dict[str, list[str]] = field(default_factory=dict)  # by split
    checksums: dict[str, str] = field(default_factory=dict)  # an edited file invalidates the cache


class Corpus(datasets.ArrowBasedBuilder):
    """A corpus whose files are in a local directory or are downloaded.

    A subclass implements `read_rows`, or `read_split` if its files depend on each other.
    """

    BUILDER_CONFIG_CLASS = CorpusConfig
    VERSION = datasets.Version("1.0.0")  # increment it when the rows of a loader change

    files: ClassVar[Files]
    origin: ClassVar[str | None] = None  # the corpus under which origins.tsv lists its files
    is_noncommercial: ClassVar[bool] = False  # weights trained on it must not be published
    default_subset: ClassVar[str | None] = None
    row_features: ClassVar[datasets.Features]
    credit: ClassVar[str]
    terms: ClassVar[str]
    homepage: ClassVar[str]

    def read_rows(self, path: Path) -> Iterator[Row]:
        """Yield the rows of one file."""
        raise NotImplementedError

    def read_split(self, paths: Sequence[Path], split: str) -> Iterator[Row]:
        """Yield the rows of the files that `files` lists for `split`."""
        return chain.from_iterable(map(self.read_rows, paths))

    def select_rows(self, rows: Iterator[Row], split: str) -> Iterator[Row]:
        """Filter the output of `read_split` to the rows that belong to `split`."""
        return rows

    @classmethod
    def from_directory(cls, corpus: str, subset: str | None, data_dir: str | Path | None) -> Corpus:
        """Create the builder. The files are in `data_dir` or in one of its subdirectories."""
        subset = subset or cls.default_subset
        if subset not in cls.files:
            raise InputError(f"name a subset of {corpus}: {', '.join(cls.files)}.")
        names = {split: joined.split() for split, joined in cls.files[subset].items()}
        paths = cls._resolve_files(corpus, list(dict.fromkeys(chain(*names.values()))), data_dir)
        return cls(
            dataset_name=corpus,
            config_name=subset,
            paths={split: [str(paths[name]) for name in names[split]] for split in names},
            checksums={name: compute_file_checksum(path) for name, path in paths.items()},
        )

    @classmethod
    def _resolve_files(
        cls, corpus: str, names: list[str], data_dir: str | Path | None
    ) -> dict[str, Path]:
        """Map `names` to local paths. Nothing is downloaded if a file is unavailable."""
        origins = load_origins() if data_dir is None else {}
        prefix = f"{cls.origin or corpus}/"
        remote = {name: origins.get(prefix + name.removeprefix(prefix)) for name in names}
        local = {name: cls._find_file(corpus, name, data_dir) for name in names if not remote[name]}
        return local | {name: download_file(origin) for name, origin in remote.items() if origin}

    @classmethod
    def _find_file(cls, corpus: str, name: str, data_dir: str | Path | None) -> Path:
        if data_dir is not None:
            for file_name in (name, f"{name}.gz"):
                # The corpus directory takes precedence: two corpora have a train_sample.csv.
                preferred = Path(data_dir, corpus, file_name), Path(data_dir, file_name)
                for path in (*preferred, *sorted(Path(data_dir).glob(f"*/{file_name}"))):
                    if path.is_file():
                        return path.resolve()
        cause = "not downloaded automatically" if data_dir is None else f"not in {data_dir}"
        source = f"Get it from {cls.homepage}" if cls.homepage else "It has no public origin"
        raise InputError(
            f"{name} is {cause}. {source}. Pass the directory that holds it as data_dir "
            "(--data-dir)."
        )

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            features=self.row_features,
            citation=self.credit,
            license=self.terms,
            homepage=self.homepage,
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(name=split, gen_kwargs={"paths": tuple(paths), "split": split})
            for split, paths in self.config.paths.items()
        ]

    def _generate_tables(
        self, paths: tuple[str, ...], split: str
    ) -> Iterator[tuple[int, pa.Table]]:
        # Arrow converts a batch of nested rows much faster than `datasets` encodes single rows.
        rows = self.select_rows(self.read_split([Path(path) for path in paths], split), split)
        schema = self.row_features.arrow_schema
        for index, batch in enumerate(batched(rows, _BATCH_SIZE)):  # noqa: B911
            yield index, pa.Table.from_pylist(batch, schema)


class PackagedCorpus(Corpus):
    """A corpus whose files are part of this package."""

    terms = "Part of hf_sentiment, under Apache-2.0"
    homepage = ""

    @classmethod
    def _find_file(cls, corpus: str, name: str, data_dir: str | Path | None) -> Path:
        return Path(__file__).parent / name


class UnsplitCorpus(Corpus):
    """A corpus with no official split, which is split 8:1:1 deterministically."""

    def select_rows(self, rows: Iterator[Row], split: str) -> Iterator[Row]:
        for row, fold in assign_folds(rows):
            if {0: "test", 1: "validation"}.get(fold, "train") == split:
                yield row


def list_packaged_files(pattern: str) -> str:
    """Return the names that match the glob `pattern`, as a value of `PackagedCorpus.files`."""
    root = Path(__file__).parent
    return " ".join(sorted(path.relative_to(root).as_posix() for path in root.glob(pattern)))


def assign_to_all_splits(names: str) -> dict[str, str]:
    return dict.fromkeys(("train", "validation", "test"), names)


def format_split_files(template: str) -> dict[str, str]:
    """Map each split to `template` with `{split}` replaced by train, dev or test."""
    stems = {"train": "train", "validation": "dev", "test": "test"}
    return {split: template.format(split=stem) for split, stem in stems.items()}


def open_text(path: Path, encoding: str = "utf-8-sig") -> IO[str]:
    """Open `path` for reading, and decompress it if its suffix is .gz or .xz."""
    return _OPENERS.get(path.suffix, open)(path, "rt", encoding=encoding)


def read_numbered_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[tuple[str, str]]:
    """Yield the location (file and line number) and the content of each non-blank line."""
    try:
        with open_text(path, encoding) as file:
            for line_number, line in enumerate(file, 1):
                if line.strip():
                    yield f"{path}, line {line_number}", line.removesuffix("\n")
    except UnicodeError:
        raise InputError(f"{path} is not in {encoding}. Use the corpus's own file.") from None


def parse_lines[T](path: Path, parse_line: Callable[[str], T]) -> Iterator[T]:
    """Yield `parse_line` of each non-blank line. A parse error names the file and the line."""
    for location, line in read_numbered_lines(path):
        with _translate_parse_errors(location):
            yield parse_line(line)


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    return parse_lines(path, json.loads)


def parse_csv_records[T](path: Path, parse_record: Callable[[dict[str, str]], T]) -> Iterator[T]:
    """Yield `parse_record` of each CSV record. A parse error names the file and the row."""
    with open_text(path) as file:
        for row_number, record in enumerate(csv.DictReader(file), 1):
            with _translate_parse_errors(f"{path}, row {row_number}"):
                yield parse_record(record)


@contextmanager
def _translate_parse_errors(location: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError, LookupError, TypeError) as error:
        raise InputError(
            f"{location} is malformed ({type(error).__name__}: {error}). "
            "Correct it, or get the file again."
        ) from error
