"""Time this package and its peers on the CPU, from text to labels, in interleaved rounds."""

import argparse
import platform
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import torch
from records import write_record
from workloads import WORKLOADS, Workload


def measure_throughput(workload: Workload, rounds: int) -> dict[str, Any]:
    """The median round counts, so the first serves as a warm-up."""
    seconds: dict[str, list[float]] = {name: [] for name in workload.calls}
    for _ in range(rounds):
        for name, call in workload.calls.items():
            time.sleep(0.2)  # the previous call's threads spin-wait for a while
            start_time = time.perf_counter()
            call()
            seconds[name].append(round(time.perf_counter() - start_time, 3))
    amount = workload.amount
    amounts = amount if isinstance(amount, dict) else dict.fromkeys(seconds, amount)
    return {
        "unit": workload.unit,
        "amount": workload.amount,
        "threads": torch.get_num_threads(),
        "rates": {name: round(amounts[name] / median(s), 2) for name, s in seconds.items()},
        "accuracy": workload.accuracy,
        "seconds": seconds,
        "hardware": [platform.machine(), torch.backends.cpu.get_cpu_capability()],
        "versions": {name: version(name) for name in ("torch", "transformers", "onnxruntime")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--data-dir", type=Path, required=True, help="the directory of the corpora")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--reviews", type=int, default=10_000, help="for the command's workloads")
    for peer in ("pyabsa", "setfit"):
        parser.add_argument(
            f"--{peer}", type=Path, help=f"the Python of an environment with {peer}"
        )
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    for workload in arguments.workloads:
        results = measure_throughput(WORKLOADS[workload](arguments), arguments.rounds)
        write_record(f"speed-{workload}-{arguments.threads}-threads", results)
        for name, rate in results["rates"].items():
            print(f"{rate:10.1f} {results['unit']} a second  {name}", flush=True)


if __name__ == "__main__":
    main()
