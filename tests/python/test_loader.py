"""DataLoader, against NumPy."""

import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import lmdb
import numpy as np
import onnx
import own_datasets as own
import psutil
import pytest
from conftest import parse

import onnx_opt
from onnx_opt import DataLoader, Error, Transform

SAMPLES = [own.Ragged()[i]["x"] for i in range(24)]


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def padded(arrays, fill=0):
    longest = max(map(len, arrays))
    return np.stack(
        [np.pad(x, [(0, longest - len(x)), (0, 0)], constant_values=fill) for x in arrays]
    )


def epoch(loader, name="x"):
    """Checks each batch, and gives the order."""
    order = []
    for batch in loader:
        arrays = [SAMPLES[i] for i in batch.indices]
        same(batch[name], padded(arrays))
        same(batch.lengths[name], np.array([x.shape for x in arrays]))
        same(batch.mask(name), padded(arrays)[:, :, 0] != 0)
        order += batch.indices
    return order


def store(kind):
    Path("d").mkdir()
    for i, x in enumerate(SAMPLES):
        if kind == "npy":
            np.save(f"d/{i}.npy", x)
        elif kind == "pb":
            Path(f"d/set_{i}").mkdir()
            onnx.save_tensor(onnx.numpy_helper.from_array(x, "x"), f"d/set_{i}/input_0.pb")
        else:
            (np.savez_compressed if i % 2 else np.savez)(f"d/{i}.npz", x=x)
    if kind != "lmdb":
        return "d"
    with lmdb.open("db") as database, database.begin(write=True) as transaction:
        transaction.put(b"__len__", b"24")
        for i in range(24):
            transaction.put(b"%04d" % i, Path(f"d/{i}.npz").read_bytes())
    return "db"


@pytest.mark.parametrize("kind", ["npz", "npy", "pb", "lmdb"])
def test_each_kind_of_storage_gives_the_samples_in_order(kind):
    loader = DataLoader(store(kind), batch_size=5)
    assert len(loader) == 5
    for _ in range(2):
        assert epoch(loader, "data" if kind == "npy" else "x") == list(range(24))


def test_a_database_that_is_cut_short_is_refused():
    path = Path(store("lmdb"), "data.mdb")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(Error, match="cut short"):
        DataLoader("db")


def test_the_order_depends_on_seed_and_epoch_alone():
    def orders(dataset, **options):
        with DataLoader(dataset, 4, shuffle=True, by_length=True, **options) as loader:
            return epoch(loader), epoch(loader)

    first, second = orders(store("npz"), num_workers=3)
    assert first != second and sorted(first) == list(range(24))
    assert orders(own.Ragged()) == orders(own.Ragged(), num_workers=2) == (first, second)
    assert orders("d", seed=1)[0] != first
    assert orders("d", shard=(1, 3))[0] == first[4:8] + first[16:20]


def test_the_number_of_workers_can_change_within_an_epoch():
    loader = DataLoader(store("npz"), 2, num_workers=1)
    for i, batch in enumerate(loader):
        same(batch["x"], padded(SAMPLES[2 * i : 2 * i + 2]))
        loader.num_workers = [4, 0, "auto", 2][i % 4]
    assert loader.num_workers == 2


def test_the_cache_outlasts_the_files_and_changes_to_a_batch():
    loader = DataLoader(store("npz"), cache_bytes=1 << 20)
    for batch in loader:
        batch["x"][:] = -1
    for path in Path("d").iterdir():
        path.unlink()
    assert len(epoch(loader)) == 24


def test_padding_options_and_transforms():
    (batch,) = DataLoader(own.Ragged(2), 2, fill_value=-1, pad={"x": {"axes": [0], "align": 4}})
    same(batch["x"], padded([*SAMPLES[:2], np.zeros((4, 3), np.float32)], -1)[:2])
    negate = parse("g (float[N,L,3] x) => (y) { y = Neg(x) }")
    steps = [Transform.pad("x", [1, 0, 0, 0], "edge"), negate]
    (batch,) = DataLoader(own.Ragged(3), 3, transforms=steps)
    same(batch["y"], -np.pad(padded(SAMPLES[:3]), [(0, 0), (1, 0), (0, 0)], "edge"))
    image, grid = np.ones((1, 1, 2, 2)).cumsum(3), np.full((1, 1, 1, 2), 0.25)
    sample = {"image": image[0], "grid": grid[0]}
    (batch,) = DataLoader([sample], transforms=[Transform.grid_sample("image", "grid")])
    same(batch["image"], np.full((1, 1, 1, 1), 1.75))


def test_a_bad_file_is_named_in_its_turn_or_skipped():
    store("npz")
    Path("d/7.npz").write_bytes(b"PK")
    np.savez("d/13.npz", x=SAMPLES[13].astype(np.float64))
    batches = iter(DataLoader("d", 3, num_workers=4))
    assert [next(batches).indices, next(batches).indices] == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(Error, match="'7.npz': it is not an .npz file"):
        next(batches)
    loader = DataLoader("d", 3, skip_bad=True)
    assert epoch(loader) == [i for i in range(24) if i not in (7, 13)]
    assert [index for index, _ in loader.skipped] == [7, 13]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"batch_size": 0}, "batch size"),
        ({"num_workers": -1}, "negative"),
        ({"shard": (2, 2)}, "no shard 2/2"),
        ({"device": "tpu"}, "device must be"),
        ({"fields": ["y"]}, "it has no 'y'"),
        ({"pad": {"y": {}}}, "no 'y' to pad"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(Error, match=message):
        list(DataLoader(own.Ragged(), **options))


@pytest.mark.parametrize("context", ["forkserver", "spawn", "fork"])
def test_worker_processes_last_across_epochs_and_end_with_the_loader(context):
    loader = DataLoader(own.Reusing(8), 2, num_workers=2, multiprocessing_context=context)
    batches = [*loader, *loader]
    for batch in batches:
        same(batch["x"], np.repeat(np.array(batch.indices, float)[:, None], 25_000, 1))
        assert list(batch["text"]) == [f"größe {i}" for i in batch.indices]
    workers = {child.pid for child in multiprocessing.active_children()}
    assert {pid for batch in batches for pid in batch["pid"]} <= workers and len(workers) == 2
    del loader
    gc.collect()
    assert not multiprocessing.active_children()


def test_augmentation_does_not_depend_on_the_workers_and_spares_our_generator():
    def draws(workers):
        with DataLoader(own.Augmented(8), 2, num_workers=workers) as loader:
            return np.concatenate([batch["0"] for batch in [*loader, *loader]])

    np.random.seed(1)
    here = draws(0)
    assert np.random.rand() == np.random.RandomState(1).rand()
    same(draws(2), here)
    assert len(np.unique(here)) == here.size


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_in_a_dataset_makes_a_bad_sample(workers):
    with pytest.raises(Error, match=r"'clip-3.wav': OSError: torn \(at .*own_datasets.py"):
        list(DataLoader(own.Torn(), 2, num_workers=workers))
    with DataLoader(own.Torn(), 2, num_workers=workers, skip_bad=True) as loader:
        assert len(epoch(loader)) == 22
        assert [index for index, _ in loader.skipped] == [3, 9]


def test_a_dead_worker_is_an_error():
    with pytest.raises(Error, match="a worker process has died") as raised:
        list(DataLoader(own.Fatal(), num_workers=2, skip_bad=True))
    assert re.search("worker .* ended by 'Killed'", raised.value.__notes__[0])
    assert not multiprocessing.active_children()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "context, stop",
    [("forkserver", signal.SIGINT), ("fork", signal.SIGINT), ("forkserver", signal.SIGKILL)],
)
def test_no_process_or_shared_memory_outlives_ctrl_c_or_a_kill(context, stop):
    script = (
        "import onnx_opt, own_datasets, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "list(onnx_opt.DataLoader(own_datasets.Stuck(), num_workers=2,"
        f" multiprocessing_context={context!r}))"
    )
    paths = [Path(own.__file__).parent, Path(onnx_opt.__file__).parents[1]]
    parent = subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    wait_until(lambda: len(list(Path().glob("stuck-*"))) == 2)
    children = psutil.Process(parent.pid).children(recursive=True)
    # Memory without a name goes with the last process that maps it.
    maps = Path(f"/proc/{parent.pid}/maps").read_text()
    assert "/memfd:onnx-opt" in maps and "/dev/shm" not in maps
    (os.killpg if stop == signal.SIGINT else os.kill)(parent.pid, stop)
    errors = parent.communicate(timeout=60)[1]
    assert parent.returncode == -stop
    assert errors.count("KeyboardInterrupt") == (stop == signal.SIGINT)
    wait_until(lambda: all(map(has_ended, children)))
