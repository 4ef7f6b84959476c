"""The state of a run that trains as several replicas."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from lightkern._checks import check_number
from lightkern.lightrnn._fields import check_fields
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.merging.merger import Merger, MergeRules
from lightkern.lightrnn._training.merging.rounds import Team
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.run_state import Record, RunState, network_arrays
from lightkern.lightrnn._training.trainer_arrays import Arrays
from lightkern.lightrnn._weights import Network

_SHARED_ARRAYS = ("table", "weights", "average", "velocity", "counters")
_MOST_STEPS_IN_ROUND = 10**6


class MergedState(RunState):
    """Its `step` counts the steps of all replicas, so an epoch and the schedule are as with one."""

    def __init__(
        self,
        recipe: Recipe,
        arrays: Arrays,
        record: Record,
        text: TrainingText,
        team: Team,
        rules: MergeRules,
    ) -> None:
        self._merger = merger = Merger(recipe, rules, team, arrays)
        super().__init__(recipe, arrays, record, text, lambda: merger)

    @classmethod
    def begin_with(cls, team: Team, recipe: Recipe, network: Network, text: TrainingText) -> MergedState:
        own: Arrays = {"velocity": np.zeros_like(network.weights), "counters": np.zeros(2, np.int64)}
        return cls(recipe, network_arrays(network) | own, Record(), text, team, MergeRules())

    @classmethod
    def restore_with(
        cls, team: Team, arrays: Arrays, fields: dict[str, Any], text: TrainingText
    ) -> MergedState:
        rules = MergeRules(**fields["merging"])
        check_fields(rules, _MOST_STEPS_IN_ROUND)
        check_number("gain_power", rules.gain_power, at_most=1)
        check_number("most_rate_gain", rules.most_rate_gain, at_least=1)
        kept = {name: arrays[name] for name in _SHARED_ARRAYS}
        kept |= {name: array for name, array in arrays.items() if name.startswith("best_")}
        recipe = Recipe.from_dict(fields["recipe"])
        _ = Network(recipe.shape, kept["table"].copy(), kept["weights"].copy()).native  # checks the table
        return cls(recipe, kept, Record(**fields["record"]), text, team, rules)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        arrays, fields = super().snapshot()
        return arrays | self._merger.team.arrays(), fields | {
            "merging": dataclasses.asdict(self._merger.rules)
        }

    def prepare_round(self) -> int:
        return self._merger.prepare_round()

    def details(self) -> dict[str, float]:
        return {"replicas": self._merger.n_replicas}
