"""Why the loss is computed from logits: a probability near 1 has no digits left to tell by."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

# The label is 0, and the network is ever more sure of 1. The loss should be about z, its slope 1.
logits = np.linspace(0, 25, 501, dtype=np.float32)


def from_probabilities(z):
    a = 1 / (1 + tg.exp(-z))
    return -tg.log(1 - a)  # in float32, a is exactly 1 once z passes about 17


def from_logits(z):
    return tg.softplus(z)  # the same on paper, log(1 + exp(z)), but with no 1 − a


figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
losses, deltas = {}, {}
for loss_function, width in [(from_logits, 4), (from_probabilities, 1.5)]:
    name = loss_function.__name__.replace("_", " ")
    z = tg.Tensor(logits, requires_grad=True)
    loss = loss_function(z)
    loss.sum().backward()
    losses[name], deltas[name] = loss.numpy(), z.grad.numpy()
    print(f"{name:>18}: at z = 25 the loss is {losses[name][-1]}, its slope {deltas[name][-1]}")
    left.plot(logits, losses[name], linewidth=width, label=name)
    right.plot(logits, deltas[name], linewidth=width)

# The library's losses are safe either way: a sigmoid hands them the logits that it came from.
built_in = tg.keras.losses.BinaryCrossentropy()([[0.0]], tg.sigmoid(logits[-1:, None])).item()
print(f"BinaryCrossentropy, given the sigmoid's output: {built_in}")

breaks_at = logits[np.isinf(losses["from probabilities"])][0]
for axes in (left, right):
    axes.axvspan(breaks_at, 25, color="0.92", zorder=0, label="a rounds to 1: infinite loss")
left.set(title="Loss when y = 0, in float32", xlabel="z")
right.set(title="Delta, ∂loss/∂z", xlabel="z", ylim=(0, 2))
left.legend()
figure.savefig("round_off.png")
print("Wrote round_off.png")
