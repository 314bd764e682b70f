"""Which forgetting rule suits which kind of drift: the error of one-step predictions."""

import numpy as np

import arraybandits

STEPS, WIDTH, RATE = 4000, 40, 0.98
RULES = {
    "None": None,
    "Exponential": arraybandits.ExponentialForgetting(RATE),
    "Stabilized": arraybandits.StabilizedForgetting(RATE),
    "Feature-wise": arraybandits.FeatureWiseForgetting(RATE**5),
    "Sift": arraybandits.SiftForgetting(RATE**5),
}


def everything_drifts(rng):
    """Five dense features, whose weights all wander."""
    return rng.normal(size=(STEPS, 5)), rng.normal(0, 0.02, (STEPS, 5)).cumsum(axis=0)


def rare_features(rng):
    """One-hot rows; the three common features wander, and the rare ones stay put."""
    chances = np.r_[np.full(3, 0.25), np.full(WIDTH - 3, 0.25 / (WIDTH - 3))]
    weights = np.tile(rng.normal(size=WIDTH), (STEPS, 1))
    weights[:, :3] += rng.normal(0, 0.05, (STEPS, 3)).cumsum(axis=0)
    return np.eye(WIDTH)[rng.choice(WIDTH, STEPS, p=chances)], weights


def rare_directions(rng):
    """The same, rotated, so that every feature occurs in every row."""
    (X, weights), rotation = rare_features(rng), np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    return X @ rotation, weights @ rotation


def error(rule, problem, seed):
    """The root mean square error of one posterior draw, which is what Thompson sampling acts on."""
    rng = np.random.default_rng(seed)
    X, weights = problem(rng)
    truth = np.vecdot(X, weights)
    y, errors = rng.normal(truth, 1.0), []
    model = arraybandits.NormalRegressor(forgetting=rule, random_state=seed)
    for row in map(slice, range(STEPS), range(1, STEPS + 1)):
        errors.append(model.sample(X[row])[0] - truth[row])
        model.partial_fit(X[row], y[row])
    return np.sqrt(np.mean(np.square(errors[STEPS // 2 :])))


if __name__ == "__main__":
    print("| Rule | Everything drifts | Rare features | Rare directions |\n|---|--:|--:|--:|")
    for name, rule in RULES.items():
        problems = everything_drifts, rare_features, rare_directions
        errors = (
            np.mean([error(rule, problem, seed) for seed in range(3)]) for problem in problems
        )
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in errors), "|")
