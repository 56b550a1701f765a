import gc

import numpy as np

from generator import memory


def test_an_array_in_a_file_keeps_its_values_when_memory_is_released_and_goes_with_its_last_view():
    before, values = len(memory._FILES), np.random.default_rng(0).random((3, 5000), np.float32)
    array = memory.array_in_file(values.shape, np.float32)
    assert not array.any()
    array[:] = values
    row = array[1]
    del array

    memory.release_memory()

    assert np.array_equal(row, values[1])
    del row
    gc.collect()
    assert len(memory._FILES) <= before
