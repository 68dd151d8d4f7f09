"""The contract's limits as assertions in the graph, so that every server enforces them."""

from collections.abc import Iterator

import tensorflow as tf

from tdar_tf.retrieval import contract

_LINES = (*contract.LISTS, "where")


def within_limits(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The same inputs, with one kind of line end, released only once every check has passed."""
    # TF Serving does not check an input's rank, and this op does so at run time.
    inputs = {name: tf.ensure_shape(value, [None]) for name, value in inputs.items()}
    inputs = {
        name: tf.strings.regex_replace(value, r"\r\n?", contract.SEPARATOR) if name in _LINES else value
        for name, value in inputs.items()
    }
    inputs = _released(inputs, _rules(inputs))
    # These compare inputs row by row, so they wait until all have the same rows.
    return _released(inputs, _slot_rules(**inputs)) if "seen" in inputs else inputs


def _released(inputs: dict[str, tf.Tensor], rules: Iterator[tuple[tf.Tensor, str]]) -> dict[str, tf.Tensor]:
    checks = [
        tf.raw_ops.Assert(condition=tf.reduce_all(holds), data=[contract.limit_message(sentence)])
        for holds, sentence in rules
    ]
    with tf.control_dependencies(checks):
        return dict(zip(inputs, tf.identity_n(list(inputs.values())), strict=True))


def _slot_rules(**given: tf.Tensor) -> Iterator[tuple[tf.Tensor, str]]:
    cap, variety = given["cap"], given["variety"]
    yield (given["like"] == "") | (given["basket"] == ""), "A row may have like or basket, but not both."
    holds = tf.reduce_any(given["seen"][:, None] == ["", *contract.SEEN], axis=1)
    yield holds, f"seen must be empty or one of {', '.join(contract.SEEN)}."
    yield tf.where(given["cap_by"] == "", cap == 0, cap > 0), "cap must be from 1 up with cap_by, and 0 without it."
    yield (variety >= 0) & (variety <= 1), "variety must be from 0 to 1."
    holds = (given["k"] <= contract.MAX_VARIED_K) | ((cap == 0) & (variety == 0))
    yield holds, f"k may be at most {contract.MAX_VARIED_K} with a cap or variety."


def _rules(inputs: dict[str, tf.Tensor]) -> Iterator[tuple[tf.Tensor, str]]:
    sizes = tf.stack([tf.size(value) for value in inputs.values()])
    yield sizes <= contract.MAX_BATCH, f"A batch may hold at most {contract.MAX_BATCH} rows. Send several requests."
    yield tf.equal(sizes, sizes[0]), "Every input needs the same number of rows. Send an empty value for an unused one."
    if "k" in inputs:
        holds = (inputs["k"] >= 0) & (inputs["k"] <= contract.MAX_K)
        yield holds, f"k must be from 1 to {contract.MAX_K}, or 0 for the length fixed at export."
    for name in ("text", "where"):
        if name in inputs:
            holds = tf.strings.length(inputs[name]) <= contract.MAX_TEXT_BYTES
            yield holds, f"{name} may hold at most {contract.MAX_TEXT_BYTES} bytes a row. Shorten it."
    for name in contract.LISTS:
        if name in inputs:
            size = tf.strings.length(inputs[name])
            separators = size - tf.strings.length(tf.strings.regex_replace(inputs[name], contract.SEPARATOR, ""))
            holds = (size <= contract.MAX_LIST_BYTES) & (separators < contract.MAX_LIST)
            most = f"{contract.MAX_LIST} ids and {contract.MAX_LIST_BYTES} bytes"
            yield holds, f"{name} may hold at most {most} a row. Shorten the list."
