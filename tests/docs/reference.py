"""Writes docs/commands.md and docs/settings.md from the code: `python -m tests.docs.reference`."""

import inspect
import json
import typing
from functools import reduce
from pathlib import Path

from typer.main import get_command

from tdar_tf.cli import app
from tdar_tf.config import Settings, reads
from tdar_tf.presets import load_settings, setting_names

DOCS = Path(__file__).parents[2] / "docs"
GENERATED = "This page is generated from the code by `python -m tests.docs.reference`."

COMMANDS = f"""# Commands

{GENERATED}

Results go to standard output, and progress to standard error. Every command takes `--verbose`, which shows
TensorFlow's own messages and tracebacks. An option marked `...` takes several values, as in `--history A B`, and can
be repeated; give `RUN` before it. Write `--user=-7` for an id that starts with a dash.

| Exit status | Meaning |
|---|---|
| 0 | Done. |
| 1 | The disk is full, or tdar has a fault. |
| 2 | Bad input. One message names the cause. |
"""

SETTINGS = f"""# Settings

{GENERATED}

Each of these overrides the one before, field by field:

1. The default preset, `configs/default.yaml`.
2. `--config`: a YAML file, or a preset such as `paper`, which is the paper as published.
3. `--set training.epochs=20 repeats=true`, where `null` clears a setting. In Python, `settings={{"repeats": True}}`.
4. The options that are short for a setting, such as `--seed`, `--vectors` and `--user-column`.

A run's `config.yaml` holds the result, and `--config` accepts it.

Each recipe's column gives its preset's value. It is empty where that recipe does not read the setting, and refuses it.
`--set recipe=paper` starts from `configs/paper-stages.yaml`, which reads and splits the rows as the default does.
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def commands():
    page = COMMANDS
    for name, command in get_command(app).commands.items():
        rows, arguments = [], []
        for each in command.params:
            if each.param_type_name == "argument":
                label = each.metavar or each.name.upper()
                arguments.append(label)
            else:
                label = " ".join(filter(None, [each.opts[0], each.metavar]))
            default = f" Default: `{each.default}`." if each.default else ""
            if each.name != "verbose":
                rows.append([f"`{label}`", each.help + (" Required." if each.required else default)])
        page += f"\n## {' '.join(['tdar', name, *arguments])}\n\n{inspect.cleandoc(command.help)}\n\n"
        page += table(["Option", "Meaning"], rows)
    return page


def values(field):
    for kind in (field.annotation, *typing.get_args(field.annotation)):
        if typing.get_origin(kind) is typing.Literal:
            return ", ".join(f"`{choice}`" for choice in typing.get_args(kind))
    signs = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
    bounds = [(sign, getattr(each, name, None)) for each in field.metadata for name, sign in signs.items()]
    return ", ".join(f"{sign} {bound:,}" for sign, bound in bounds if bound is not None)


def settings():
    presets, sections = (load_settings(), load_settings("paper")), {}
    for name in setting_names(Settings):
        *path, last = name.split(".")
        holders = [reduce(getattr, path, preset) for preset in presets]
        field = type(holders[0]).model_fields[last]
        shown = [
            f"`{json.dumps(getattr(holder, last))}`".replace('"', "") if reads(preset.recipe, name) else ""
            for preset, holder in zip(presets, holders, strict=True)
        ]
        row = [f"`{name}`", *shown, values(field), field.description]
        sections.setdefault((".".join(path) or "General", type(holders[0])), []).append(row)
    page, first_of_kind = SETTINGS, {}
    for (title, kind), rows in sections.items():
        page += f"\n## {title}\n\n"
        if first_of_kind.setdefault(kind, title) == title:
            page += f"{kind.__doc__}\n\n{table(['Setting', '`ranker`', '`paper`', 'Values', 'Meaning'], rows)}"
        else:
            page += f"The same settings as `{first_of_kind[kind]}`, such as `{rows[0][0].strip('`')}`.\n"
    return page


PAGES = {"commands.md": commands, "settings.md": settings}

if __name__ == "__main__":
    for file, write in PAGES.items():
        (DOCS / file).write_text(write(), encoding="utf-8")
