"""The benchmark's peers. Their heads are untrained, which costs the same as trained ones."""

import inspect
import json
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic

from hf_sentiment.runtime.runner import create_session

BATCH_SIZE = 32
_SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s|[A-Z])|$)", re.MULTILINE)


def load_stock_model(encoder: str) -> tuple[Any, Any]:
    """With three labels, unless the checkpoint has a classifier of its own."""
    config = transformers.AutoConfig.from_pretrained(encoder)
    if not any(name.endswith("SequenceClassification") for name in config.architectures):
        config.num_labels = 3
    model = transformers.AutoModelForSequenceClassification.from_pretrained(encoder, config=config)
    return model, transformers.AutoTokenizer.from_pretrained(encoder)


def load_stock_pipeline(encoder: str) -> Any:
    model, tokenizer = load_stock_model(encoder)
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")


class TunedClassifier:
    """Batches sorted by length, in ONNX Runtime with dynamic int8 and our session options.

    It cuts a text at 512 tokens.
    """

    def __init__(self, encoder: str) -> None:
        model, self.tokenizer = load_stock_model(encoder)
        self.labels = model.config.id2label
        example = self.tokenizer(["a text", "one"], padding=True, return_tensors="pt")
        parameter_names = list(inspect.signature(model.forward).parameters)[:3]
        self.names = [name for name in parameter_names if name in example]
        with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
            path = Path(directory, "model.onnx")
            torch.onnx.export(
                model,
                tuple(example[name] for name in self.names),
                path,
                input_names=self.names,
                dynamic_axes={name: {0: "rows", 1: "tokens"} for name in self.names},
                opset_version=18,
                dynamo=False,
            )
            quantize_dynamic(path, path, ["MatMul"], weight_type=QuantType.QInt8)
            self.session = create_session(path, torch.get_num_threads())

    def __call__(self, texts: list[str], queries: list[str] | None = None) -> list[str]:
        encoded = self.tokenizer(texts, queries, truncation=True, max_length=512)
        order = np.argsort([len(ids) for ids in encoded["input_ids"]])
        classes = np.empty(len(texts), dtype=int)
        for start in range(0, len(order), BATCH_SIZE):
            rows = order[start : start + BATCH_SIZE]
            batch = {name: [encoded[name][row] for row in rows] for name in self.names}
            padded = self.tokenizer.pad(batch, return_tensors="np", verbose=False)
            classes[rows] = self.session.run(None, dict(padded))[0].argmax(1)
        return [self.labels[index] for index in classes.tolist()]


class TunedExtractor:
    """One pass over each sentence to find its terms, and then a pair for each term."""

    def __init__(self, encoder: str) -> None:
        self.classifier = TunedClassifier(encoder)

    def __call__(self, reviews: list[str], terms: list[list[tuple[int, int]]]) -> list[str]:
        """The untrained tagger is timed as a classifier, and `terms` stand for its output."""
        sentences, pairs = [], []
        for review, spans in zip(reviews, terms, strict=True):
            for match in _SENTENCE.finditer(review):
                sentences.append(match[0])
                pairs += [
                    (match[0], review[a:b]) for a, b in spans if match.start() <= a < match.end()
                ]
        self.classifier(sentences)
        return self.classifier(*map(list, zip(*pairs, strict=True)))


def start_peer_process(python: Path, **job: Any) -> Callable[[], None]:
    """Return a function that makes peer_process.py label `job["terms"]`."""
    directory = tempfile.TemporaryDirectory()  # PyABSA writes logs where it runs
    command = [python.absolute(), Path(__file__).with_name("peer_process.py").resolve()]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=directory.name)

    def send_request(line: str, expected: str) -> None:
        print(line, file=process.stdin, flush=True)
        if (response := process.stdout.readline().strip()) != expected:
            raise SystemExit(
                f"{job['peer']} in {directory.name} sent {response!r}, not {expected!r}."
            )

    send_request(json.dumps(job | {"threads": torch.get_num_threads()}), "ready")
    return lambda: send_request("go", str(len(job["terms"])))
