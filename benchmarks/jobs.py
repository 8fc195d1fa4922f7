"""What is timed. A job gives a result that all must agree on, and a function that takes one turn.

A turn returns its seconds per unit of work.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import contenders
from networks import NETWORKS, cross_entropy, ratings, starting_weights

SECONDS_PER_TURN = 0.2


def make(contender, name, folder, **options):
    X, y = (np.load(Path(folder, f"{name}-{part}.npy")) for part in "Xy")
    network = NETWORKS[name]
    return contenders.trainer(contender, network, X, y, starting_weights(network), **options), X, y


def repeatedly(call, units=1):
    def turn():
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS_PER_TURN:
            call()
            calls += 1
        return elapsed / (calls * units)

    call()
    return turn


def fit(contender, name, folder):
    """Seconds per step. The result is the loss after one epoch in the rows' own order."""
    trainer, X, y = make(contender, name, folder)
    network = NETWORKS[name]
    trainer.fit(1, shuffle=False)
    loss = cross_entropy(trainer.predict(X[:2000]), y[:2000])
    start = time.perf_counter()
    trainer.fit(1)
    # The slowest would take minutes for a turn of the usual length.
    epochs = max(1, min(network.epochs, int(3 / (time.perf_counter() - start))))
    return loss, repeatedly(lambda: trainer.fit(epochs), epochs * -(-len(X) // network.batch))


def predict(contender, name, folder, rows):
    trainer, X, y = make(contender, name, folder)
    X, y = X[:rows], y[:rows]
    return cross_entropy(trainer.predict(X), y), repeatedly(lambda: trainer.predict(X))


def backward(contender, name, folder):
    trainer, X, y = make(contender, name, folder)
    X, y = X[:32], y[:32].astype(np.int64)
    return float(trainer.backward(X, y)[0]), repeatedly(lambda: trainer.backward(X, y))


def backward_by_hand(contender, name, folder):
    """The same, with no layers and no loss object."""
    trainer, X, y = make(contender, name, folder)
    Y = np.eye(NETWORKS[name].sizes[-1], dtype=np.float32)[y[:32]]
    call = trainer.backward_by_hand(X[:32], Y)
    return float(call()[0]), repeatedly(call)


def own_loop(contender, name, folder):
    """Seconds per step of a training loop that is written out."""
    trainer, X, y = make(contender, name, folder)
    step, starts = trainer.own_step(), range(0, 3200, 32)
    batches = [(X[i : i + 32], y[i : i + 32].astype(np.int64)) for i in starts]
    turn = repeatedly(lambda: [step(*batch) for batch in batches], len(batches))
    return cross_entropy(trainer.predict(X[:2000]), y[:2000]), turn


def scalar_chain(contender, name, folder):
    """Seconds per operation, forward and backward."""
    trainer, _, _ = make(contender, name, folder)

    def chain():
        w, b = trainer.scalar(0.999), trainer.scalar(0.01)
        x = w
        for _ in range(500):
            x = x * w + b
        x.backward()
        return float(w.grad)

    return chain(), repeatedly(chain, 1000)


def tape_step(contender, name, folder):
    step = make(contender, name, folder)[0].recommender(*ratings())
    return [step() for _ in range(3)][-1], repeatedly(step)


def lab(contender, name, folder, epochs, networks):
    """Build, compile and fit as a notebook's cell does, the imports aside. It has just one turn."""
    contenders.trainer(contender, NETWORKS["blobs"], [], [], starting_weights(NETWORKS["blobs"]))
    start = time.perf_counter()
    for number in range(networks):
        trainer, X, y = make(contender, name, folder, l2=number * 1e-3)
        trainer.fit(epochs)
    seconds = time.perf_counter() - start
    return cross_entropy(trainer.predict(X[:2000]), y[:2000]), lambda: seconds


def first_fit(contender, name, folder):
    """What the first fit costs beyond the second: tracing, compiling, and the imports they need."""
    result, _ = _script(contender, name, folder, 1, 1)
    return result["loss"], lambda: np.subtract(*_script(contender, name, folder, 1, 1)[0]["fits"])


def script(contender, name, folder, measure):
    """A new process that trains for 40 epochs: its seconds, or its peak memory in bytes."""

    def turn():
        result, seconds = _script(contender, name, folder, 40)
        return seconds if measure == "seconds" else result["peak"]

    return _script(contender, name, folder, 40)[0]["loss"], turn


def _script(*arguments):
    start = time.perf_counter()
    command = [sys.executable, __file__, json.dumps(arguments)]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output), time.perf_counter() - start


def _peak_memory():
    # Linux's getrusage would include what the parent process held when it started this one.
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return 1024 * int(status.read_text("ascii").split("VmHWM:")[1].split()[0])


def _be_the_script(contender, name, folder, *epochs):
    trainer, X, y = make(contender, name, folder)
    fits = []
    for count in epochs:
        start = time.perf_counter()
        trainer.fit(count)
        fits.append(time.perf_counter() - start)
    loss = cross_entropy(trainer.predict(X[:200]), y[:200])
    print(json.dumps({"loss": loss, "fits": fits, "peak": _peak_memory()}))


if __name__ == "__main__":
    _be_the_script(*json.loads(sys.argv[1]))
