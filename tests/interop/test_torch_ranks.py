import random
import threading
from collections import Counter

import numpy as np
import pytest

import augcfg
from tests.support import noise, plan

torch = pytest.importorskip("torch")

from torch.utils.data import BatchSampler, DistributedSampler  # noqa: E402

from augcfg.torch import AugmentedDataset, EpochSampler  # noqa: E402


class Dealer:
    """Repeated augmentation: copies of each index side by side, dealt to the ranks in turn."""

    def __init__(self, count, num_replicas, rank, copies=3):
        self.count, self.num_replicas, self.rank, self.copies, self.epoch = count, num_replicas, rank, copies, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def order(self):
        return np.random.default_rng(self.epoch).permutation(self.count)

    def __len__(self):
        return self.count * self.copies // self.num_replicas

    def __iter__(self):
        return iter(np.repeat(self.order(), self.copies)[self.rank :: self.num_replicas].tolist())


def counted_alone(indices, epoch=0):
    seen = Counter()
    return [(index, epoch, seen.update([index]) or seen[index] - 1) for index in indices]


@pytest.mark.parametrize("ranks", [2, 3, 4])
@pytest.mark.parametrize("batched", [False, True])
def test_ranks_number_their_repeats_as_one_process_does(ranks, batched):
    dealers = [Dealer(12, ranks, rank) for rank in range(ranks)]
    samplers = [EpochSampler(BatchSampler(each, 2, False) if batched else each) for each in dealers]
    alone = EpochSampler(Dealer(12, 1, 0))
    for _ in range(2):
        whole = list(alone)
        assert sorted(repeat for *_, repeat in whole) == [0] * 12 + [1] * 12 + [2] * 12
        for rank, sampler in enumerate(samplers):
            assert ([key for batch in sampler for key in batch] if batched else list(sampler)) == whole[rank::ranks]


def test_three_copies_on_three_ranks_are_three_pictures():
    dataset = AugmentedDataset([noise(16, 16, 3)] * 4, plan({"op": "salt_and_pepper", "prob": 0.3}))
    for samplers in (
        [EpochSampler(Dealer(4, 3, rank)) for rank in range(3)],
        [EpochSampler([0, 1, 2, 2], rank=rank) for rank in range(3)],
    ):
        assert len({dataset[key].numpy().tobytes() for sampler in samplers for key in sampler}) == 12


class ChoseWhenMade:
    def __init__(self, count, num_replicas, rank):
        self.rank, self.num_replicas, self.own = rank, num_replicas, range(rank, count, num_replicas)

    def __len__(self):
        return len(self.own)

    def __iter__(self):
        return iter(self.own)


@pytest.mark.parametrize(
    "make",
    [
        lambda rank: DistributedSampler(range(10), 3, rank),  # Two indices come twice, to even out the ranks.
        lambda rank: Dealer(12, 3, rank, copies=1),
        lambda rank: ChoseWhenMade(12, 3, rank),
    ],
)
def test_draws_do_not_depend_on_the_rank_where_nothing_is_repeated(make):
    for rank in range(3):
        assert list(EpochSampler(make(rank))) == counted_alone(make(rank))


def test_the_forecast_leaves_the_sampler_and_the_global_generators_alone():
    class Stateful(Dealer):
        def order(self):
            random.shuffle(self.indices)
            first = np.random.permutation(self.indices)[torch.randperm(self.count)]
            return first[torch.randperm(self.count, generator=self.generator)]

    def indices(wrap):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        sampler = Stateful(12, 2, 1, copies=2)
        sampler.indices, sampler.generator = list(range(12)), torch.Generator().manual_seed(1)
        sampler.dataset = threading.Lock()  # Cannot be copied.
        return list(wrap(sampler))

    assert indices(EpochSampler) == [(index, 0, 1) for index in indices(iter)]


def test_a_sampler_that_cannot_be_foretold_still_gives_each_turn_its_own_draws():
    class Unseeded(Dealer):
        def order(self):
            return np.array([next(stream) for _ in range(self.count)])

    stream = iter(np.random.default_rng(0).integers(0, 4, 1000))
    keys = [list(EpochSampler(Unseeded(24, 2, rank, copies=1))) for rank in range(2)]
    assert [len(set(each)) for each in keys] == [12, 12]


def test_a_sampler_that_cannot_be_copied_is_warned_of():
    dealer = Dealer(4, 2, 1)
    dealer.lock = threading.Lock()
    with pytest.warns(augcfg.InputWarning, match=r"Dealer could not be run as the other ranks.*rank=rank"):
        assert list(EpochSampler(dealer)) == counted_alone(dealer)
    with pytest.raises(augcfg.InputError, match="rank is -1"):
        EpochSampler(dealer, rank=-1)
