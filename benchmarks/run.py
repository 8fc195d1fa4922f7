"""Time tinygrad_course and its peers in turns, check that they agree, and print the ratios.

    pip install ".[all,benchmarks]"
    python benchmarks/run.py                 # every row
    python benchmarks/run.py fit predict     # the rows whose names hold one of these words
    python benchmarks/run.py --only JAX fit  # beside one peer

Each contender lives in a process of its own, so that their thread pools cannot fight.
"""

import argparse
import math
import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jobs
from networks import NETWORKS, make_data

OURS, OURS_ON_NUMPY = "tinygrad_course", "tinygrad_course, NumPy only"
KERAS, PLAIN_KERAS = "Keras on TensorFlow", "Keras on TensorFlow, defaults"
PEERS = ["JAX", "JAX, gathering first", "PyTorch", "scikit-learn", KERAS, "Keras on JAX"]
TURNS = 5


class Row(NamedTuple):
    job: str
    network: str
    peers: list
    options: tuple = ()
    ours: str = OURS
    tolerance: float = 0.03  # Adam's epsilon sits elsewhere in PyTorch, and rounding adds up
    unit: str = "µs"


# Shuffled runs end near each other, not at one point. The rows above them check the arithmetic.
SHUFFLED = {"tolerance": 0.7, "unit": "s"}
COURSE = ("coffee", "digits", "blobs")
ROWS = {
    **{f"fit {name}": Row("fit", name, PEERS) for name in NETWORKS},
    "against BLAS": Row("fit", "wide", [OURS_ON_NUMPY, "NumPy by hand"]),
    "predict one row": Row("predict", "digits", ["JAX", "PyTorch"], (1,)),
    "predict 5,000 rows": Row("predict", "digits", ["JAX", "PyTorch"], (5000,)),
    "eager digits": Row("backward", "digits", ["PyTorch"]),
    "eager digits, by hand": Row("backward_by_hand", "digits", ["PyTorch"]),
    "eager scalars": Row("scalar_chain", "blobs", ["PyTorch"]),
    "eager tape loop": Row("own_loop", "digits", ["PyTorch", KERAS]),
    "eager tape step": Row("tape_step", "blobs", [KERAS]),
    **{
        f"no llvmlite {name}": Row(
            "fit", name, ["NumPy by hand", PLAIN_KERAS, KERAS], ours=OURS_ON_NUMPY
        )
        for name in COURSE
    },
    **{f"compiling {name}": Row("first_fit", name, ["JAX"], **SHUFFLED) for name in COURSE},
    "script time": Row("script", "digits", [*PEERS, PLAIN_KERAS], ("seconds",), **SHUFFLED),
    "script memory": Row("script", "digits", PEERS, ("bytes",), tolerance=0.7, unit="MB"),
    "lab coffee": Row("lab", "coffee", [PLAIN_KERAS], (10, 1), **SHUFFLED),
    "lab ten networks": Row("lab", "blobs", [PLAIN_KERAS], (1000, 10), **SHUFFLED),
}
SCALES = {"µs": 1e6, "s": 1, "MB": 1e-6}

_turn = None  # in a contender's process


def prepare(row, contender, folder):
    global _turn
    result, _turn = getattr(jobs, row.job)(contender, row.network, folder, *row.options)
    return result


def take_turn():
    time.sleep(0.2)  # the last contender's threads may still be spinning
    return _turn()


def measure(row, contenders, folder):
    """Each contender's result, and the median of its turns."""
    for part, array in zip("Xy", make_data(row.network), strict=True):
        np.save(Path(folder, f"{row.network}-{part}.npy"), array)
    context = multiprocessing.get_context("spawn")
    processes = {name: ProcessPoolExecutor(1, context) for name in contenders}
    try:
        results = {
            name: each.submit(prepare, row, name, folder).result()
            for name, each in processes.items()
        }
        turns = [
            [each.submit(take_turn).result() for each in processes.values()] for _ in range(TURNS)
        ]
    finally:
        for each in processes.values():
            each.shutdown()
    return results, dict(
        zip(contenders, map(statistics.median, zip(*turns, strict=True)), strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run the rows whose names hold one of these")
    parser.add_argument("--only", action="append", help="run only the peers whose names start so")
    arguments = parser.parse_args()
    all_agree = True
    with tempfile.TemporaryDirectory() as folder:
        for title, row in ROWS.items():
            if arguments.words and not any(word in title for word in arguments.words):
                continue
            peers = [peer for peer in row.peers if peer.startswith(tuple(arguments.only or [""]))]
            results, figures = measure(row, [row.ours, *peers], folder)
            print(title)
            for name, figure in sorted(figures.items(), key=lambda item: item[1]):
                agrees = math.isclose(results[name], results[row.ours], rel_tol=row.tolerance)
                all_agree &= agrees
                print(
                    f"  {name:30} {figure * SCALES[row.unit]:10.3f} {row.unit:2} "
                    f"{figure / figures[row.ours]:8.2f}x   result {results[name]:.5g}"
                    f"{'' if agrees else '   DISAGREES'}",
                    flush=True,
                )
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
