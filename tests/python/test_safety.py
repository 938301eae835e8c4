"""No use of the API crashes or hangs the interpreter."""

import contextlib
import gc
import os
import random
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from conftest import EXAMPLE, branching, parse

import onnx_opt
from onnx_opt import Error

ENDLESS = """g (float x, bool go) => (float y) {
  y = Loop("", go, x) <body = b (int64 i, bool c, float v) => (bool c, float v) {}> }"""


def test_handles_outlive_their_model_and_their_node():
    graph = branching().graph
    node, body = graph[2], graph[2].subgraphs()[0]
    del graph.outputs[0]
    graph.remove(node)
    del graph
    gc.collect()
    assert (node.graph, node.outputs[0].name, len(body)) == (None, "y", 0)
    for edit in (lambda: node.resize_inputs(1), lambda: body.add_node("Relu", [])):
        with pytest.raises(Error, match="removed"):
            edit()


def test_edits_that_would_break_the_graph_raise():
    model = branching()
    graph, before = model.graph, str(model)
    inner = graph[2].subgraphs()[0].outputs[0]
    for cause, edit in {
        "another model": lambda: graph[0].replace_input_with(0, branching().graph.inputs[0]),
        "not visible": lambda: graph.outputs.append(inner),
        "not in the graph": lambda: graph.append(inner.producer()),
        "'a' is still used": lambda: graph.remove(graph[0]),
        "'b' is still used": lambda: graph.remove(graph),
        "'x' is still used": lambda: graph.inputs.pop(0),
        "'w' is still used": lambda: graph.initializers.pop("w"),
        "no input 5": lambda: graph[0].replace_input_with(5, None),
        "one node": lambda: graph.add_node("If", [], graph[2].attributes),
    }.items():
        with pytest.raises(Error, match=cause):
            edit()
    assert str(model) == before
    graph[0].replace_input_with(0, graph[1].outputs[0])
    with pytest.raises(Error, match="cycle"):
        onnx_opt.optimize(model)


def test_what_a_callback_keeps_expires():
    kept = []
    rule = onnx_opt.rule("Relu(x)")(lambda match, patch: kept.extend([match, patch, match["x"]]))
    onnx_opt.optimize(EXAMPLE, rules=[rule], custom_passes=[lambda m: bool(kept.append(m.graph))])
    match, patch, value = kept[:3]
    for use in (lambda: match.root, lambda: patch.constant(1), value.uses, kept[-1].sort):
        with pytest.raises(Error, match="valid only while"):
            use()


def test_a_model_whose_meta_refers_to_it_is_collected():
    model, marker = branching(), np.zeros(1)
    model.graph[0].meta["loop"] = (model.graph[1], model, marker)
    alive = weakref.ref(marker)
    del model, marker
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("seed", range(40))
def test_random_calls_succeed_or_raise(seed):
    rng, models = random.Random(seed), [branching(), onnx_opt.load(EXAMPLE)]
    graphs = [graph for model in models for graph in model.graphs()]
    nodes = [node for graph in graphs for node in graph]
    values = [value for node in nodes for value in (*node.inputs, *node.outputs)]
    walks = [iter(graph) for graph in graphs]

    def pick(*pools):
        return [rng.choice(pool) for pool in pools]

    def add(graph, *inputs):
        nodes.append(graph.add_node(rng.choice(["Add", "If", "Reshape", "Concat"]), inputs))
        values.extend(nodes[-1].outputs)

    calls = [
        lambda g, n, v, w: add(v.graph, v, w),
        lambda g, n, v, w: g.remove(rng.sample(nodes, 2)),
        lambda g, n, v, w: n.graph.remove(n) if n.graph else n.append(n),
        lambda g, n, v, w: n.replace_input_with(rng.randrange(3), v),
        lambda g, n, v, w: n.resize_inputs(rng.randrange(4)),
        lambda g, n, v, w: n.resize_outputs(rng.randrange(3)),
        lambda g, n, v, w: n.prepend(rng.choice(nodes)),
        lambda g, n, v, w: graphs.append(n.add_subgraph("then_branch")),
        lambda g, n, v, w: n.attributes.clear(),
        lambda g, n, v, w: n.infer_shapes(),
        lambda g, n, v, w: v.replace_all_uses_with(w, True),
        lambda g, n, v, w: setattr(v, "const_value", np.zeros(rng.randrange(3), "f")),
        lambda g, n, v, w: setattr(v, "shape", [rng.choice([-1, 0, 2, "n", None])]),
        lambda g, n, v, w: g.outputs.append(v),
        lambda g, n, v, w: g.outputs.clear(),
        lambda g, n, v, w: g.inputs.append(v),
        lambda g, n, v, w: g.inputs.clear(),
        lambda g, n, v, w: g.initializers.add(v),
        lambda g, n, v, w: g.initializers.clear(),
        lambda g, n, v, w: (str(g), repr(n), v.uses(), next(rng.choice(walks), None)),
        lambda g, n, v, w: onnx_opt.optimize(rng.choice(models), check=True),
    ]
    for _ in range(200):
        with contextlib.suppress(Error):
            rng.choice(calls)(*pick(graphs, nodes, values, values))
    for model in models:
        try:
            saved = onnx_opt.to_bytes(model)
        except Error as error:
            assert "cycle" in str(error)
        else:
            assert len(onnx_opt.load(saved).graph) == len(model.graph)


def test_ctrl_c_stops_a_run():
    """The timer's thread can send the signal only if the run has let go of the GIL."""
    session = onnx_opt.Session(parse(ENDLESS))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        session.run({"x": 1.0, "go": True})
    signal.signal(signal.SIGINT, previous)
    assert session.run({"x": 1.0, "go": False})["y"] == 1


def test_python_exits_while_a_daemon_thread_runs_a_model():
    onnx_opt.save(parse(ENDLESS), "endless.onnx")
    program = """
import onnx_opt, threading, time
session = onnx_opt.Session("endless.onnx")
threading.Thread(target=session.run, args=[{"x": 1.0, "go": True}], daemon=True).start()
time.sleep(0.1)"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
