import random

import pytest

from tests.ingest.any_input import check_any_input, seeds

SEEDS = seeds()


@pytest.mark.parametrize("name", SEEDS)
def test_damage_never_crashes_or_corrupts(name):
    chance = random.Random(name)
    check_any_input(SEEDS[name])
    for _ in range(4):
        damaged = bytearray(SEEDS[name])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        check_any_input(bytes(damaged))
