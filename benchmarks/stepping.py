"""One pull and update of a batch, in each library's own way."""

import numpy as np

import arraybandits


def update_by_arm(agent, X, y, tokens):
    """The peer's way to credit a batch: one update for each arm."""
    tokens = np.asarray(tokens)
    for token in np.unique(tokens):
        rows = np.flatnonzero(tokens == token)
        agent.select_for_update(token).update(X[rows], y[rows])


def agent_step(library, agent, batch):
    if library is arraybandits or batch == 1:
        return lambda X, y: (agent.pull(X), agent.update(X, y))
    return lambda X, y: update_by_arm(agent, X, y, agent.pull(X))
