"""Content-based filtering: one network turns a person into a vector, and another a film.

Their dot product is the rating. As it starts from features, it can rate a film that nobody has.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg
from tinygrad_course import keras

tg.set_seed(0)
rng = np.random.default_rng(0)
GENRES = ["action", "comedy", "drama", "romance"]

# Made-up data. A person is a liking for each genre; a film is a mix of genres, and a quality.
people = rng.normal(size=(200, 4))
films = np.column_stack([rng.dirichlet([0.3] * 4, size=300), rng.normal(size=300)])


def ratings(count, among_films):
    person, film = people[rng.integers(200, size=count)], rng.choice(among_films, size=count)
    liking = np.sum(person * film[:, :4], axis=1) + 0.3 * film[:, 4]
    return [person, film], np.tanh(0.7 * liking) + rng.normal(scale=0.1, size=count)  # −1 to 1


def tower(name):
    return keras.Sequential([tg.Dense(32, activation="relu"), tg.Dense(8)], name=name)


person_tower, film_tower = tower("person_tower"), tower("film_tower")
person, film = keras.Input((4,), name="person"), keras.Input((5,), name="film")
rating = keras.layers.Dot(axes=1, normalize=True)([person_tower(person), film_tower(film)])
model = keras.Model([person, film], rating)
model.compile(optimizer=keras.optimizers.Adam(0.003), loss="mse")
model.fit(*ratings(6000, films[:250]), epochs=20, verbose=0)

pairs, true = ratings(1000, films[250:])
predicted = model.predict(pairs).ravel()
error, baseline = np.sqrt(np.mean((predicted - true) ** 2)), true.std()
print(f"Error on 50 new films: {error:.2f}; guessing the mean: {baseline:.2f}")

# Films whose vectors point the same way are alike. Flatten the vectors to two axes to see it.
vectors = film_tower.predict(films)
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
closeness = vectors @ vectors.T - 2 * np.eye(len(films))  # no film is its own neighbour
genre = films[:, :4].argmax(axis=1)
same_genre = np.mean(genre[closeness.argmax(axis=1)] == genre)
print(f"{same_genre:.0%} of the films have the same main genre as their nearest neighbour")
flat = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False).U[:, :2]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.scatter(true, predicted, s=4, alpha=0.4)
left.axline((0, 0), slope=1, color="black", linewidth=1)
left.set(title="Ratings of new films", xlabel="true", ylabel="predicted")
for number, name in enumerate(GENRES):
    right.scatter(*flat[genre == number].T, s=12, label=name)
right.set(title="The films' vectors, by main genre", xticks=[], yticks=[])
right.legend()
figure.savefig("recommender_towers.png")
print("Wrote recommender_towers.png")
