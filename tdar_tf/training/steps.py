"""Runs training steps on every replica; on a single device, many in one call into TensorFlow."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np
import tensorflow as tf

from tdar_tf.layers.encoders import Batch

Logs = dict[str, tf.Tensor]

MAX_CALL_BYTES = 32 << 20


def global_mean(values: tf.Tensor) -> tf.Tensor:
    """This replica's share of the mean over the global batch: the replicas' shares add up to the mean."""
    context = tf.distribute.get_replica_context()
    count = tf.cast(tf.shape(values)[0], tf.float32)
    if context.num_replicas_in_sync > 1:
        count = context.all_reduce("SUM", count)
    return tf.reduce_sum(values) / count


def stacked(batches: Iterable[Batch], most: int) -> Iterator[tuple[int, Batch]]:
    """Runs of up to `most` batches of one shape, each stacked on a new first axis, with their length."""
    for _, group in groupby(batches, lambda batch: [array.shape for array in tf.nest.flatten(batch)]):
        alike = iter(group)
        for first in alike:
            size = sum(array.nbytes for array in tf.nest.flatten(first))
            run = [first, *islice(alike, min(most - 1, MAX_CALL_BYTES // size))]
            yield len(run), tf.nest.map_structure(lambda *arrays: np.stack(arrays), *run)


def ahead(stacks: Iterator[tuple[int, Batch]]) -> Iterator[tuple[int, Batch]]:
    """Draws the next stack on another thread while this one trains."""
    with ThreadPoolExecutor(1) as thread:
        stack = next(stacks, None)
        while stack is not None:
            coming = thread.submit(next, stacks, None)
            yield stack
            stack = coming.result()


class StepRunner:
    """Calls `train_step` on each replica's shard of each batch of a stack, and sums the logs.

    Keras's own loop fails on scalar logs under several workers.
    """

    def __init__(self, train_step: Callable[[Batch], Logs], strategy: tf.distribute.Strategy, eager: bool) -> None:
        self._train_step, self._strategy, self._eager = train_step, strategy, eager
        self.traced: dict[str, Any] = {}

    def __call__(self, stack: Batch) -> dict[str, float]:
        stack = tf.nest.map_structure(tf.constant, stack)
        run = self._run if self._eager else self._graph(stack)
        if self._strategy.num_replicas_in_sync == 1:
            sums = run(stack)
        else:
            # Within one call a collective op must keep its shape, and sparse gradients do not.
            steps = [slice(index, index + 1) for index in range(len(tf.nest.flatten(stack)[0]))]
            sums = tf.add_n([run(tf.nest.map_structure(itemgetter(step), stack)) for step in steps])
        return {name: float(value) for name, value in zip(self._names, sums.numpy(), strict=True)}

    def _graph(self, stack: Batch) -> Any:
        """One trace for each shape of batch, whatever the number of steps."""
        specs = tf.nest.map_structure(lambda array: tf.TensorSpec([None, *array.shape[1:]], array.dtype), stack)
        if str(specs) not in self.traced:
            self.traced[str(specs)] = tf.function(self._run, autograph=False).get_concrete_function(specs)
        return self.traced[str(specs)]

    def _run(self, stack: Batch) -> tf.Tensor:
        strategy = self._strategy

        def step(index: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = tf.nest.map_structure(lambda array: array[index], stack)
            shards = strategy.experimental_distribute_values_from_function(lambda replica: _shard(batch, replica))
            logs = strategy.run(self._logged_step, args=(shards,))
            return index + 1, sums + strategy.reduce("SUM", logs, axis=None)

        steps = tf.shape(tf.nest.flatten(stack)[0])[0]
        # How many logs there are is known only once the step is traced, so the sums start as a scalar.
        shapes = [tf.TensorShape([]), tf.TensorShape(None)]
        start = [tf.constant(0), tf.constant(0.0)]
        return tf.while_loop(lambda index, _: index < steps, step, start, shapes, parallel_iterations=1)[1]

    def _logged_step(self, batch: Batch) -> tf.Tensor:
        logs = self._train_step(batch)
        self._names = list(logs)
        return tf.stack(list(logs.values()))


def _shard(batch: Batch, replica: tf.distribute.experimental.ValueContext) -> Batch:
    index, count = replica.replica_id_in_sync_group, replica.num_replicas_in_sync
    if count == 1:
        return batch
    return tf.nest.map_structure(lambda array: array[index::count], batch)
