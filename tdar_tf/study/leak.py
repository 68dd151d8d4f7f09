"""Text gathered before the split, as the paper's authors' code gathers it. Only `reproduce` uses this, to show the
size of the leak. It writes figures and no run, so no such model can be exported."""

from dataclasses import dataclass, replace

from scipy import sparse

from tdar_tf.data.domain import Domain
from tdar_tf.digests import digest
from tdar_tf.study.bench import Bench


@dataclass(frozen=True)
class _LeakyDomain(Domain):
    """The training pairs, with the words of every review, the held-out ones too."""

    whole: Domain

    def user_bags(self) -> sparse.csr_array:
        return self.whole.user_bags()

    def item_bags(self) -> sparse.csr_array:
        return self.whole.item_bags()

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), self.whole])


def leaky(bench: Bench, whole: Domain) -> Bench:
    return replace(bench, train=_LeakyDomain(**vars(bench.train.by_terms(whole.terms)), whole=whole))
