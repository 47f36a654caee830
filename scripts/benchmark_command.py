"""Time `hf-sentiment predict` as a process, record its peak memory, and profile its loop."""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx_ir as ir
from records import write_record

import hf_sentiment
from hf_sentiment.pretrained.loading import load_predictor
from hf_sentiment.runtime.runner import OnnxNetwork, create_session

DEFAULT_MODEL = "aspects-en-small"
# The options of each run, and the numbers of reviews that it is given.
RUNS = {
    "": [1, 1_000, 10_000],
    "--backend torch": [300],
    "--model aspects-en": [100],
}
_PROFILE_ROW_COUNT, _PRODUCT_ROW_COUNT = 500, 512


def run_predict(texts: list[str], *options: str) -> tuple[float, float]:
    """Return the seconds and the peak resident memory in MB."""
    with tempfile.TemporaryDirectory() as directory:
        with Path(directory, "in.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
        # Linux starts a child's peak at its parent's size, so GNU time starts the command.
        command = ["time", "-f", "%M", "-o", "peak", sys.executable, "-m", "hf_sentiment"]
        command += ["predict", "in.csv", "-o", "out.csv", *options]
        start_time = time.perf_counter()
        subprocess.run(command, cwd=directory, check=True)
        return time.perf_counter() - start_time, int(Path(directory, "peak").read_text()) / 1000


def profile_loop(texts: list[str]) -> dict[str, Any]:
    """Return the CPU seconds of each graph, and the encoder's share of the int8 matrix rate."""
    predictor, run_graph, seconds = load_predictor(DEFAULT_MODEL), OnnxNetwork.run_graph, Counter()
    predictor.network, predictor.worker_count = predictor.worker_network, 1
    list(predictor.predict(texts[:10]))

    def time_graph(network: OnnxNetwork, name: str, *inputs: np.ndarray) -> Any:
        seconds[name] -= time.process_time()
        outputs = run_graph(network, name, *inputs)
        seconds[name] += time.process_time()
        return outputs

    start_time = time.process_time()
    with patch.object(OnnxNetwork, "run_graph", time_graph):
        list(predictor.predict(texts))
    total = time.process_time() - start_time
    encoder = predictor.network.config.encoder_config
    width, inner_width = encoder["hidden_size"], encoder["intermediate_size"]
    token_count = sum(len(e.features["input_ids"]) for e in predictor.codec.encode(texts))
    weight_count = encoder["num_hidden_layers"] * width * (4 * width + 2 * inner_width)
    peak_rate = measure_int8_rate(width, inner_width)
    return {
        "graph_shares": {name: round(value / total, 3) for name, value in seconds.items()},
        "peak_gops": round(peak_rate / 1e9),
        "matrix_rate_share": round(2 * token_count * weight_count / total / peak_rate, 3),
    }


def measure_int8_rate(width: int, inner_width: int) -> float:
    """Return the operations per second of a lone product, on one thread."""
    inputs = np.ones((_PRODUCT_ROW_COUNT, width), np.uint8)
    states = ir.val("states", ir.DataType.UINT8, inputs.shape)
    weight = ir.val("weight", const_value=ir.tensor(np.ones((width, inner_width), np.int8)))
    node = ir.node("MatMulInteger", [states, weight], outputs=[ir.val("y", ir.DataType.INT32)])
    graph = ir.Graph(
        [states],
        node.outputs,
        nodes=[node],
        initializers=[weight],
        opset_imports={"": 23},
        name="g",
    )
    with tempfile.TemporaryDirectory() as directory:
        ir.save(ir.Model(graph, ir_version=10), Path(directory, "product.onnx"))
        session = create_session(Path(directory, "product.onnx"), 1)
    start_time, repeat_count = time.process_time(), 300
    for _ in range(repeat_count):
        session.run(None, {"states": inputs})
    return 2 * repeat_count * inputs.size * inner_width / (time.process_time() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="the directory of the corpora")
    splits = hf_sentiment.load_dataset("amazon", data_dir=parser.parse_args().data_dir)
    reviews = [text for split in splits.values() for text in split["text"]]
    runs = []
    for options, counts in RUNS.items():
        run_predict(reviews[:1], *options.split())  # a first use exports the model
        for count in counts:
            seconds, megabytes = run_predict(reviews[:count], *options.split())
            run = {"seconds": round(seconds, 2), "megabytes": round(megabytes)}
            runs.append({"options": options, "rows": count} | run)
            print(runs[-1], flush=True)
    write_record("command", {"runs": runs, "profile": profile_loop(reviews[:_PROFILE_ROW_COUNT])})


if __name__ == "__main__":
    main()
