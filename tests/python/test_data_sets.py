"""check() over data sets: alone, in shards and on executors."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import own_datasets as own
import pytest
from conftest import EXAMPLE, ROOT, ops, parse, referee
from distributed import Client

import onnx_opt
from onnx_opt import CheckReport, Error, check

SCORES = """g (float[N,L,3] x) => (float[N,L,3] y) <float w = {%s}> {
    [scale] s = Mul(x, w)  t = Sin(s)  y = Softmax(t) }"""
MODEL, OTHER = parse(SCORES % "2.0"), parse(SCORES % "2.1")
RNG = np.random.default_rng(0)
SAMPLES = [RNG.standard_normal((1, 1 + i % 7, 3), np.float32) for i in range(50)]


@pytest.fixture
def folder(in_empty_folder):
    Path("d").mkdir()
    for i, x in enumerate(SAMPLES):
        np.savez(f"d/{i}.npz", x=x)
    return "d"


@pytest.mark.parametrize("options", [{}, {"batch_size": 8}, {"batch_size": 8, "by_length": True}])
def test_the_report_is_what_numpy_finds_with_onnx_runtime(folder, options):
    pairs = [(referee(MODEL, {"x": x})[0][0], referee(OTHER, {"x": x})[0][0]) for x in SAMPLES]
    errors = np.array([abs(a - b).max() for a, b in pairs])
    agreeing = np.concatenate([a.argmax(1) == b.argmax(1) for a, b in pairs])
    report = check(MODEL, OTHER, data=folder, rtol=0, atol=0.03, **options)
    y = report.outputs["y"]
    assert (report.samples, report.failed) == (50, (errors > 0.03).sum())
    assert y.max_error == pytest.approx(errors.max(), rel=1e-4)
    assert y.quantile(0.5) == pytest.approx(np.sort(errors)[24], rel=0.05)
    assert y.top1 == agreeing.mean() < 1
    assert [name for name, _ in y.worst] == [f"{i}.npz" for i in np.argsort(-errors)[:5]]
    assert (report.culprit.op_type, report.culprit.node) == ("Mul", "scale")
    assert "The first node to go wrong: Mul node 'scale'" in str(report)


@pytest.mark.parametrize("options", [{}, {"batch_size": 4, "by_length": True}])
def test_shards_and_threads_give_the_report_of_a_single_run(folder, options):
    Path("d/17.npz").write_bytes(b"")
    options = options | {"data": folder, "atol": 0.03, "skip_bad": True}
    whole = check(MODEL, OTHER, **options)
    assert whole.skipped == 1 and not whole.ok
    shards = [check(MODEL, OTHER, shard=(i, 3), **options) for i in (2, 0, 1)]
    with ThreadPoolExecutor(3) as executor:
        pooled = check(MODEL, OTHER, executor=executor, num_shards=20, **options)
    for merged in (CheckReport.merge(shards), pooled):
        assert (merged.to_json(), str(merged)) == (whole.to_json(), str(whole))
    with pytest.raises(Error, match="1/3 is missing"):
        CheckReport.merge(shards[:2])
    with pytest.raises(Error, match="different checks"):
        CheckReport.merge([*shards[:2], check(MODEL, MODEL, shard=(1, 3), **options)])


def test_a_dask_cluster_gives_the_report_of_a_single_run(folder):
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(host="127.0.0.1", **cluster) as client:
        executor = client.get_executor()
        for data in (folder, [{"x": x} for x in SAMPLES]):
            options = {"data": data, "batch_size": 4, "atol": 0.03}
            whole = check(MODEL, OTHER, **options)
            assert json.loads(whole.to_json())["failed"] > 0
            assert check(MODEL, OTHER, executor=executor, **options).to_json() == whole.to_json()
        Path("d/17.npz").write_bytes(b"")
        with pytest.raises(Error, match="17.npz"):
            check(MODEL, OTHER, executor=executor, data=folder, batch_size=4, atol=0.03)


def test_worker_processes_feed_a_check():
    models = [parse(f"g (float[N,L,3] x) => (y) {{ y = {op}(x) }}") for op in ("Sin", "Tanh")]
    options = {"data": own.Ragged(), "batch_size": 4}
    alone = check(*models, **options)
    assert alone.failed == 24
    assert check(*models, num_workers=2, **options).to_json() == alone.to_json()


def test_data_shows_where_float16_would_overflow():
    model = parse("""g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {200, 100, 100, 200}> {
        a = MatMul(x, w)  y = MatMul(a, w) }""")
    data = [{"x": np.full((1, 2), size, np.float32)} for size in (1e-3, 300, 1e-2)]
    blind = onnx_opt.optimize(model, fp16=True)
    assert "Cast" in ops(blind) and not check(model, blind, data=data, rtol=0.1)
    assert check(model, onnx_opt.optimize(model, fp16=True, data=data, check=True), data=data)


def test_the_examples_of_the_manual_run(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    page = (ROOT / "docs/data-sets.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) > 3
    exec("\n".join(blocks), {})
