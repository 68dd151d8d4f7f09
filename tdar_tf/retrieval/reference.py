"""The tables of export/README.md. `python -m tdar_tf.retrieval.reference` prints them."""

from collections.abc import Iterable, Sequence

from tdar_tf.retrieval import contract

_LIST = f"{contract.MAX_LIST:,} lines and {contract.MAX_LIST_BYTES:,} bytes a row"
_LIMITS = {
    "rows in a batch": f"{contract.MAX_BATCH:,}",
    "`k`": f"{contract.MAX_K:,}",
    "`k` with `cap` or `variety`": f"{contract.MAX_VARIED_K:,}",
    "`where`": f"{contract.MAX_TEXT_BYTES:,} bytes a row",
    "`history`, `like`, `basket`, `allow` and `deny`, each": _LIST,
    "`text`": f"{contract.MAX_TEXT_BYTES:,} bytes a row, of which the first {contract.MAX_WORDS} known words count",
}


def reference() -> str:
    signatures = [
        (f"`{name}`", signature.purpose, _names(signature.inputs), _names(signature.outputs))
        for name, signature in contract.SIGNATURES.items()
    ]
    sections = {
        "Signatures": _table(("signature", "answers", "inputs", "outputs"), signatures),
        "Inputs": _fields(contract.INPUTS),
        "Outputs": _fields(contract.OUTPUTS),
        "Limits": _table(("what", "at most"), _LIMITS.items()),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _fields(fields: dict[str, contract.Field]) -> str:
    rows = [(f"`{name}`", f"`{field.dtype}{field.shape}`", field.meaning) for name, field in fields.items()]
    return _table(("name", "type", "meaning"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    print(reference())
