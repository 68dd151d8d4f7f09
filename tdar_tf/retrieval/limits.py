"""The contract's limits as assertions in the graph, so that every server enforces them."""

from collections.abc import Iterator

import tensorflow as tf

from tdar_tf.retrieval import contract


def within_limits(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The same inputs, released only once every check has passed."""
    # TF Serving does not check an input's rank, and this op does so at run time.
    inputs = {name: tf.ensure_shape(value, [None]) for name, value in inputs.items()}
    checks = [
        tf.raw_ops.Assert(condition=tf.reduce_all(holds), data=[contract.limit_message(sentence)])
        for holds, sentence in _rules(inputs)
    ]
    with tf.control_dependencies(checks):
        return {name: tf.identity(value) for name, value in inputs.items()}


def _rules(inputs: dict[str, tf.Tensor]) -> Iterator[tuple[tf.Tensor, str]]:
    sizes = tf.stack([tf.size(value) for value in inputs.values()])
    yield sizes <= contract.MAX_BATCH, f"A batch may hold at most {contract.MAX_BATCH} rows. Send several requests."
    yield tf.equal(sizes, sizes[0]), "Every input needs the same number of rows. Send an empty value for an unused one."
    if "k" in inputs:
        holds = (inputs["k"] >= 0) & (inputs["k"] <= contract.MAX_K)
        yield holds, f"k must be from 1 to {contract.MAX_K}, or 0 for the length fixed at export."
    if "text" in inputs:
        holds = tf.strings.length(inputs["text"]) <= contract.MAX_TEXT_BYTES
        yield holds, f"text may hold at most {contract.MAX_TEXT_BYTES} bytes a row. Shorten it."
    for name in ("history", "allow", "deny"):
        if name in inputs:
            size = tf.strings.length(inputs[name])
            separators = size - tf.strings.length(tf.strings.regex_replace(inputs[name], contract.SEPARATOR, ""))
            holds = (size <= contract.MAX_LIST_BYTES) & (separators < contract.MAX_LIST)
            most = f"{contract.MAX_LIST} ids and {contract.MAX_LIST_BYTES} bytes"
            yield holds, f"{name} may hold at most {most} a row. Shorten the list."
