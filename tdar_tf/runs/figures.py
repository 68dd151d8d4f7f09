"""A model's figures on held-out rows beside the simple rules', as JSON values and as plain sentences."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import HEADLINE, HEADLINE_CUTOFF
from tdar_tf.evaluation.rules import BESTSELLERS, Rule
from tdar_tf.evaluation.statistics import Estimate, lead, quality

# From this share of the held-out rows on, leaving repeats out is worth a line.
MANY_REPEATS = 0.1
_SPLITS = {"column": "named by the split column", "time": "the latest", "random": "drawn at random"}
_AGAINST = ("{0} beats {1}", "{0} is behind {1}", "{0} has no clear lead over {1}")
AGAINST_CONTROL = ("The source helped", "The source did harm", "The source made no clear difference")


@dataclass(frozen=True)
class Standing:
    """Answers to one question.

    Attributes:
        models: by name, the run's own and then at most one to test it against.
        rules: the best on the validation rows first.
        among_new_items: what `Question.ask_among_new_items` found for the run's own model.
    """

    models: Mapping[str, Evaluation]
    rules: Mapping[Rule, Evaluation]
    among_new_items: tuple[Evaluation, float] | None

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        return {**self.models, **{rule.name: each for rule, each in self.rules.items()}}

    @property
    def name(self) -> str:
        return next(iter(self.models))

    @property
    def own(self) -> Evaluation:
        return self.models[self.name]

    @property
    def best_rule(self) -> str:
        return next(iter(self.rules)).name

    @cached_property
    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Known users have a liked training row, and new ones have none."""
        known = self.own.history_lengths > 0
        return {name: mask for name, mask in (("known", known), ("new", ~known)) if mask.any()}

    def lead_over(self, other: str, users: NDArray[np.bool_] | slice = slice(None)) -> Estimate:
        return lead(self.own.per_user[HEADLINE][users], self.evaluations[other].per_user[HEADLINE][users])

    def figures(self) -> dict[str, Any]:
        new = self.own.pair_popularity == 0
        among = self.among_new_items and {**scores(self.among_new_items[0]), "by_chance": self.among_new_items[1]}
        return {
            "model": self.name,
            **scores(self.own),
            "popularity": scores(self.evaluations[BESTSELLERS]),
            "rules": {rule.name: {**scores(each), "settings": rule.settings()} for rule, each in self.rules.items()},
            "best_rule": self.best_rule,
            "leads": {name: self.lead_over(name)._asdict() for name in self.evaluations if name != self.name},
            "users": {
                group: {"count": int(mask.sum()), **scores(self.own, mask)} for group, mask in self.groups.items()
            },
            "new_items": {"held_out": int(new.sum()), "found": int(self.own.found[new].sum()), "ranked_alone": among},
            "counts": self.own.counts(),
            "note": self.own.describe(),
        }

    def verdict(self) -> str:
        rule = f"the best simple rule, {self.best_rule.lower()}"
        return _sentence(self.lead_over(self.best_rule), _AGAINST, self.name, rule)

    def lines(self, who: str, against: tuple[str, str, str] = _AGAINST) -> list[str]:
        """`against` words the second model's test: ahead, behind, and unclear."""
        return [
            f"{HEADLINE.upper()} for {len(self.own.users):,} {who}, with 95% intervals. A perfect top 10 scores 1.",
            *self._table(),
            self.verdict(),
            *self.findings(against),
        ]

    def findings(self, against: tuple[str, str, str] = _AGAINST) -> list[str]:
        lines = [
            _sentence(self.lead_over(self.best_rule, mask), _AGAINST, f"For {group} users, {self.name}", "that rule")
            for group, mask in self.groups.items()
            if len(self.groups) > 1
        ]
        ours, theirs = (
            each.hits[:, :HEADLINE_CUTOFF].any(axis=1).mean() for each in (self.own, self.evaluations[self.best_rule])
        )
        lines.append(
            f"{ours:.0%} of the users later chose something in {self.name}'s top 10, and {theirs:.0%} in the rule's."
        )
        new = self.own.pair_popularity == 0
        if new.any():
            others = "" if new.all() else f", and {self.own.found[~new].mean():.1%} of the rest"
            lines.append(
                f"New items, with no training row, were {new.sum():,} of the {len(new):,} things chosen. "
                f"The top 10 held {self.own.found[new].mean():.1%} of those{others}."
            )
        if self.among_new_items:
            among, by_chance = self.among_new_items
            lines.append(
                f"Ranking only the new items for {len(among.users):,} known users, {self.name} scores "
                f"{quality(among.per_user[HEADLINE])}. A random order scores {by_chance:.4f}."
            )
        return lines + [_sentence(self.lead_over(other), against, self.name, other) for other in list(self.models)[1:]]

    def _table(self) -> list[str]:
        columns = {"all users": np.full(len(self.own.users), True)}
        if len(self.groups) > 1:
            columns |= {f"{mask.sum():,} {group}": mask for group, mask in self.groups.items()}
        rows = [
            [name, *(str(quality(each.per_user[HEADLINE][mask])) for mask in columns.values())]
            for name, each in self.evaluations.items()
        ]
        if len(columns) > 1:
            rows.insert(0, ["", *columns])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(["", *map(str.ljust, row, widths, strict=False)]).rstrip() for row in rows]


def scores(evaluation: Evaluation, users: NDArray[np.bool_] | slice = slice(None)) -> dict[str, Any]:
    estimates = {name: quality(values[users]) for name, values in evaluation.per_user.items()}
    return {
        "metrics": {name: each.mean for name, each in estimates.items()},
        "intervals": {name: [each.low, each.high] for name, each in estimates.items()},
    }


def repeat_lines(share: float) -> list[str]:
    """`share` is of the held-out rows, for a model that allows no repeats."""
    if share < MANY_REPEATS:
        return []
    return [
        f"{share:.0%} of the held-out rows are for things that people already had, which are neither recommended "
        "nor counted. To offer them again, train with --set repeats=true."
    ]


def method_lines(facts: Mapping[str, Any]) -> list[str]:
    """`facts` are those of metrics.json."""
    lines = [f"The {facts['recipe']} recipe trained {facts['model']}. The test rows are {_SPLITS[facts['split']]}."]
    if facts["model"] == "TDAR":
        lines.append(f"The adversary's weight is {facts['adversary_weight']:g}.")
    if facts["recipe"] == "paper" and facts["data"]["target"]["words"]:
        lines.append(f"Word vectors: {facts['vectors']}, with a cap of {facts['max_words']} words a user or item.")
    return lines


def _sentence(gain: Estimate, sentences: tuple[str, str, str], *names: str) -> str:
    ahead, behind, unclear = sentences
    sentence = unclear if not gain.significant else ahead if gain.mean > 0 else behind
    if gain.low == gain.high == 0:
        return f"{sentence.format(*names)}: the two score the same for each user."
    return f"{sentence.format(*names)}: {gain.mean:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})."
