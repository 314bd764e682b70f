"""Plays agents against a table of rewards."""

import copy
import importlib
import time
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np

from arraybandits.agents.tokens import by_token
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import host_numbers, on_host
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import take_rows


class Simulation(NamedTuple):
    """What happened to one agent. The arrays are NumPy's, with a row for each seed."""

    #: The reward of each step.
    rewards: Any
    #: What each step lost against the best arm of its row. It is not cumulative.
    regret: Any
    #: The arm of each step, as a position in ``tokens``.
    choices: Any
    tokens: list[Any]
    #: The time that each seed took.
    seconds: Any


def simulate(
    agents: Any,
    contexts: Any,
    rewards: Any,
    *,
    batch_size: int = 1,
    delay: int = 0,
    seeds: int | Iterable[int] | None = None,
    expected_rewards: Any = None,
    outcomes: Any = None,
    progress: bool = False,
) -> Any:
    """Let agents decide for each row in turn, and learn the reward of only the arm they chose.

    Parameters
    ----------
    agents : agent, or a mapping from names to agents, or a list of them
        The result is a :class:`Simulation`, or a dictionary or a list of them.
    contexts : table, or None for an ``Agent``
    rewards : steps × arms
        What each arm would pay. The columns of a frame are matched to the tokens by name.
    batch_size : int
        How many rows are decided between updates.
    delay : int
        How many more rows are decided before a reward arrives. All arrive at the end.
    seeds : int or iterable of int, optional
        Run a fresh copy of each agent for each seed; a number n means ``range(n)``. By default
        the agent itself plays once, and keeps what it learns.
    expected_rewards : steps × arms, optional
        Measure regret by these instead, so that luck does not count.
    outcomes : steps × arms, optional
        What the learners are told, if not the rewards: the classes behind a reward function.
    progress : bool
        Show a progress bar. This needs tqdm.
    """
    batch_size = parameters.count(batch_size, "batch_size")
    if not isinstance(delay, Integral) or int(delay) < 0:
        raise ValueError(f"delay must be a whole number of rows, not {delay!r}")
    if isinstance(seeds, Integral):
        seeds = range(parameters.count(seeds, "seeds"))
    runs: list[Any] = [None] if seeds is None else list(cast(Iterable[int], seeds))
    if not runs:
        raise ValueError("seeds must not be empty")
    several = agents if isinstance(agents, list | tuple) else [agents]
    named = agents if isinstance(agents, Mapping) else dict(enumerate(several))
    games = {
        name: _Game(agent, contexts, rewards, expected_rewards, outcomes)
        for name, agent in named.items()
    }
    results = {}
    for name, game in games.items():
        choices, seconds = [], []
        for seed in runs:
            agent = named[name] if seed is None else copy.deepcopy(named[name])
            if seed is not None:
                agent.rng = seed
            starts: Iterable[int] = range(0, len(game.rewards), batch_size)
            if progress:
                starts = importlib.import_module("tqdm.auto").tqdm(starts, f"{name}, seed {seed}")
            began = time.perf_counter()
            choices.append(game.play(agent, starts, batch_size, int(delay)))
            seconds.append(time.perf_counter() - began)
        results[name] = game.result(np.array(choices), np.array(seconds))
    if isinstance(agents, Mapping):
        return results
    return list(results.values()) if several is agents else results[0]


class _Game:
    """The tables, checked and in the order of one agent's arms."""

    def __init__(
        self, agent: Any, contexts: Any, rewards: Any, expected: Any, outcomes: Any
    ) -> None:
        self.tokens = [arm.action_token for arm in agent.arms]
        if (contexts is not None) != agent.contextual:
            raise ValueError("contexts must be None for an Agent, and a table for the other agents")
        self.contexts = contexts.tocsr() if hasattr(contexts, "tocsr") else contexts
        shape = row_count(rewards if contexts is None else contexts, "contexts"), len(self.tokens)
        self.rewards = self._table(rewards, "rewards", shape)
        self.expected = (
            self.rewards if expected is None else self._table(expected, "expected_rewards", shape)
        )
        self.outcomes = (
            self.rewards if outcomes is None else self._table(outcomes, "outcomes", shape)
        )

    def _table(self, values: Any, name: str, shape: tuple[int, int]) -> Any:
        values = on_host(by_token(values, self.tokens, name))
        table = (
            np.asarray(values, object)
            if name == "outcomes"
            else host_numbers(values, name).astype(float)
        )
        if table.shape != shape:
            raise ValueError(f"{name} must have shape {shape} (steps, arms), not {table.shape}")
        if name != "outcomes" and not np.isfinite(table).all():
            raise ValueError(f"{name} contains NaN or infinity")
        return table

    def play(self, agent: Any, starts: Iterable[int], batch_size: int, delay: int) -> list[int]:
        position = {token: index for index, token in enumerate(self.tokens)}
        n_steps, learned = len(self.rewards), 0
        tokens: list[Any] = []
        for start in starts:
            stop = min(start + batch_size, n_steps)
            if self.contexts is None:
                tokens += [agent.pull()[0] for _ in range(start, stop)]
            else:
                tokens += agent.pull(take_rows(self.contexts, slice(start, stop)))
            if (due := stop if stop == n_steps else stop - delay) > learned:
                arms = tokens[learned:due]
                y = [
                    self.outcomes.item(step, position[arm])
                    for step, arm in enumerate(arms, learned)
                ]
                X = (
                    ()
                    if self.contexts is None
                    else (take_rows(self.contexts, slice(learned, due)),)
                )
                agent.update(*X, y, arms=arms)
                learned = due
        return [position[token] for token in tokens]

    def result(self, choices: Any, seconds: Any) -> Simulation:
        chosen = np.arange(choices.shape[1]), choices.astype(np.intp)
        regret = self.expected.max(axis=1) - self.expected[chosen]
        return Simulation(self.rewards[chosen], regret, chosen[1], self.tokens, seconds)
