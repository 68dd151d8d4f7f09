"""Settings from the default preset, a config file and single changes, each overriding the one before."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from tdar_tf.config import Recipe, Settings, reads
from tdar_tf.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries the presets inside the package; a checkout has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def load_settings(config: str | Path | None = None, changes: Mapping[str, object] | None = None) -> Settings:
    """The default preset, under a preset's name or a YAML file, under changes such as `{"tcf.rate": 0.01}`."""
    stored = _with_recipe(upgraded({} if config is None else read_yaml(config)))
    given = _with_recipe(_with_changes({}, changes or {}))
    recipe = given.get("recipe", stored.get("recipe", "ranker"))
    # The other recipe's sections are filled in too, and are never read.
    presets = ["default", "paper-stages"] if recipe == "paper" else ["paper-stages", "default"]
    settings = validated(Settings, reduce(_merged, [*map(read_yaml, presets), stored, given]))
    in_file = [name for name in dotted(stored) if not reads(stored.get("recipe", "ranker"), name)]
    if unread := [name for name in (*in_file, *dotted(given)) if not reads(settings.recipe, name)]:
        other = "paper" if settings.recipe == "ranker" else "ranker"
        raise InputError(
            f"The {settings.recipe} recipe does not read {', '.join(unread)}. Leave that out, or set recipe={other}."
        )
    return settings


def upgraded(values: dict[str, Any]) -> dict[str, Any]:
    """The config.yaml of a run of format 1, which held every setting of both recipes, as today's. Others stay."""
    if "recipe" in values or not {"signals", "tcf", "test_users"} <= values.keys():
        return values
    settings = {name: value for name, value in dotted(values).items() if not name.startswith("signals.")}
    if settings.get("tcf.interaction") != "signals":
        # Without `min_rating` every rating was a like, as it is in the paper.
        liked = {"target.low_ratings": "liked", "source.low_ratings": "liked"}
        return _with_changes({"recipe": "paper"}, liked | settings)
    # These sized the paper's stages.
    sizes = ("training.batch_size", "training.epochs")
    return _with_changes(
        {}, {name: value for name, value in only_read("ranker", settings).items() if name not in sizes}
    )


def only_read(recipe: Recipe, changes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in dotted(changes).items() if reads(recipe, name)}


def dotted(values: Mapping[str, Any]) -> dict[str, Any]:
    """Sections as single settings with dotted names."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        inner = dotted(value) if isinstance(value, Mapping) else None
        flat |= {str(key): value} if inner is None else {f"{key}.{name}": each for name, each in inner.items()}
    return flat


def _with_recipe(values: dict[str, Any]) -> dict[str, Any]:
    """Naming one of the paper's interaction functions chooses its recipe."""
    return {"recipe": "paper"} | values if dotted(values).get("tcf.interaction") in ("inner", "mlp") else values


def changed(settings: Settings, changes: Mapping[str, object]) -> Settings:
    return validated(Settings, _with_changes(settings.model_dump(), changes))


def parse_changes(assignments: Iterable[str]) -> dict[str, object]:
    """Reads `key=value` strings. Values stay text until their setting's type converts them, so 007 stays 007."""
    changes: dict[str, object] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set expects key=value, such as training.epochs=20, and got {assignment!r}.")
        changes[key.strip()] = None if value == "null" else value
    return changes


def write_settings(settings: Settings, path: Path) -> None:
    """Only those that the recipe reads."""
    values = _with_changes({}, only_read(settings.recipe, settings.model_dump(mode="json")))
    path.write_text(yaml.safe_dump(values, sort_keys=False), encoding="utf-8")


def read_yaml(config: str | Path) -> dict[str, Any]:
    """The mapping in a preset of this name, or else in this file."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = presets.get(config, Path(config)) if isinstance(config, str) else config
    if not path.is_file():
        raise InputError(f"The config {str(config)!r} is neither a file nor a preset ({', '.join(presets)}).")
    try:
        with path.open("rb") as file:
            values = yaml.safe_load(file) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not plain YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold settings by name, such as `seed: 1`.")
    return values


def validated[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(" ".join(_describe(model, problem) for problem in error.errors())) from None


def setting_names(model: type[BaseModel]) -> list[str]:
    """The dotted name of every single setting."""
    names = []
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            names += [f"{name}.{inner}" for inner in setting_names(field.annotation)]
        else:
            names.append(name)
    return names


def _describe(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"The setting {name} is missing."
    if name == "signals" and isinstance(problem["input"], Mapping):
        gone = ", ".join(dotted({name: problem["input"]}))
        return f"The section `signals` ({gone}) has become `ranker`. CHANGELOG.md says what became of each setting."
    if name == "tcf.interaction" and problem["input"] == "signals":
        return "tcf.interaction=signals has become recipe=ranker, which is the default."
    if problem["type"] == "extra_forbidden":
        closest = difflib.get_close_matches(name, setting_names(model), n=3, cutoff=0.3)
        return f"There is no setting {name!r}." + (f" The closest are {', '.join(closest)}." if closest else "")
    return f"The setting {name} cannot be {reprlib.repr(problem['input'])}: {problem['msg']}."


def _with_changes(values: dict[str, Any], changes: Mapping[str, object]) -> dict[str, Any]:
    for key, value in changes.items():
        first, *rest = key.split(".")
        nested = str(value) if isinstance(value, Path) else value
        for name in reversed(rest):
            nested = {name: nested}
        values = _merged(values, {first: nested})
    return values


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged
