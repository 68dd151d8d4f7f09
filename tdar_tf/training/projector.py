"""Embeddings for TensorBoard's projector."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tdar_tf.training.cluster import is_chief

POINTS_A_DOMAIN = 1000


def write_projector(logs: Path, embeddings: Mapping[str, Mapping[str, NDArray[np.float32]]], seed: int = 0) -> None:
    """One plot for each name, such as `users`, with a sample of each domain's rows labelled by the domain."""
    from tensorboard.plugins import projector  # Slow to import.

    if not is_chief():
        return
    logs.mkdir(parents=True, exist_ok=True)
    config, rng = projector.ProjectorConfig(), np.random.default_rng(seed)
    for name, domains in embeddings.items():
        samples = {
            domain: rng.choice(rows, min(len(rows), POINTS_A_DOMAIN), replace=False) for domain, rows in domains.items()
        }
        plot = config.embeddings.add(tensor_name=name, tensor_path=f"{name}.tsv", metadata_path=f"{name}-domains.tsv")
        np.savetxt(logs / plot.tensor_path, np.vstack(list(samples.values())), fmt="%.5g", delimiter="\t")
        (logs / plot.metadata_path).write_text("".join(f"{domain}\n" * len(rows) for domain, rows in samples.items()))
    projector.visualize_embeddings(str(logs), config)
