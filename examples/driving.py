"""Learn to steer by watching a driver, as Dean Pomerleau's ALVINN did, on a simulated road.

In goes a small picture of the road ahead. Out comes a band of 21 units, from hard left to hard
right, which lights up at the direction to steer. Lengths are in metres.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
rng = np.random.default_rng(0)
HALF_WIDTH = 2.0
AHEAD = np.geomspace(20, 3, 16)  # how far away each row of pixels looks
ACROSS = AHEAD[:, None] * np.linspace(-0.9, 0.9, 24)  # and how far to the right each pixel does
DIRECTIONS = np.linspace(-0.1, 0.1, 21)  # radians to turn per metre; positive is to the right


def centre_line(distance, offset, heading, bend):
    """How far to the car's right the middle of the road is, some distance ahead."""
    return -offset - heading * distance + bend * distance**2 / 2


def camera(*state):
    off_centre = np.abs(ACROSS - centre_line(AHEAD[:, None], *state))
    road = np.clip(HALF_WIDTH - off_centre + 0.5, 0, 1)
    return (road + rng.normal(scale=0.15, size=road.shape)).ravel()


def driver(*state):
    """Steer along the arc that meets the middle of the road 8 metres on."""
    return np.clip(2 * centre_line(8, *state) / 8**2, -0.1, 0.1)


def band(direction):
    return np.exp(-(((DIRECTIONS - direction) / 0.012) ** 2))


# The lessons include bad positions too. A learner that saw only good driving could not recover.
states = rng.uniform([-1.8, -0.25, -0.03], [1.8, 0.25, 0.03], size=(3000, 3))
X = np.array([camera(*state) for state in states])
Y = np.array([band(driver(*state)) for state in states])

model = tg.Sequential(
    [
        tg.Input((X.shape[1],)),
        tg.Dense(12, activation="tanh", kernel_initializer="random_uniform"),
        tg.Dense(len(DIRECTIONS), activation="sigmoid", kernel_initializer="random_uniform"),
    ]
)
model.compile(optimizer=tg.keras.optimizers.Adam(0.003), loss="binary_crossentropy")


def drive(bends):
    """The car's distance from the middle of the road after each metre, until it leaves the road."""
    offset, heading, offsets = 0.0, 0.0, []
    for bend in bends:
        brightest = model.predict(camera(offset, heading, bend)[None]).argmax()
        heading += DIRECTIONS[brightest] - bend
        offset += heading
        offsets.append(offset)
        if abs(offset) > HALF_WIDTH:
            break
    return np.array(offsets)


metres = np.arange(600)
new_road = 0.018 * np.sin(metres / 25) + 0.01 * np.sin(metres / 11 + 1)
view = (0.3, 0.05, -0.025)  # right of the middle, with a bend to the left
picture = camera(*view)

band_before, drive_before = model.predict(picture[None]), drive(new_road)
model.fit(X, Y, epochs=60, verbose=0)
band_after, drive_after = model.predict(picture[None]), drive(new_road)
for name, offsets in [("Before", drive_before), ("After", drive_after)]:
    print(f"{name} training: {len(offsets)} m driven, up to {abs(offsets).max():.1f} m off centre")

layout = [["camera", name, "drive"] for name in ("driver", "before", "after")]
figure, panels = plt.subplot_mosaic(layout, figsize=(12, 3.6), layout="constrained")
panels["camera"].imshow(picture.reshape(ACROSS.shape), cmap="gray")
panels["camera"].set(title="What the camera sees", xticks=[], yticks=[])
for name, title, shown in [
    ("driver", "The driver steers", band(driver(*view))[None]),
    ("before", "The network, before training", band_before),
    ("after", "The network, after training", band_after),
]:
    panels[name].imshow(shown, cmap="gray", vmin=0, vmax=1, aspect=2)
    panels[name].set(title=title, yticks=[])
    panels[name].set_xticks([0, 10, 20], ["left", "straight", "right"])
panels["drive"].axhspan(-HALF_WIDTH, HALF_WIDTH, color="0.9", label="road")
panels["drive"].plot(drive_after, label="after training")
panels["drive"].plot(drive_before, label="before")
panels["drive"].set(title="On a new road", xlabel="metres driven", ylabel="metres off centre")
panels["drive"].legend()
figure.savefig("driving.png")
print("Wrote driving.png")
