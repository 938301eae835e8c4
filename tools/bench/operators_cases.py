"""The cases of operators.py: each operator on inputs of the size that models give it."""

# ruff: noqa: SIM905 (a long list would take a line for each name)

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper, parser

IMAGE = (1, 64, 128, 128)
TOKENS = (4, 384, 768)
MATRIX = (1024, 1024)


class Case:
    """Arrays and tuples of them are fed. Lists, NumPy scalars and a Weight are initializers."""

    def __init__(self, title: str, *inputs: Any, outputs: int = 1, opset: int = 23, **given: Any):
        self.title, self.op = title, title.split()[0]
        self.inputs, self.outputs, self.opset, self.attributes = inputs, outputs, opset, given


class Weight:
    def __init__(self, array: np.ndarray) -> None:
        self.array = array


Cases = Iterator[Case]


@functools.cache
def real(*shape: int, seed: int = 0, dtype: Any = np.float32) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


@functools.cache
def unit(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(0.05, 0.95, shape).astype(np.float32)


@functools.cache
def whole(limit: int, *shape: int, seed: int = 0, dtype: Any = np.int64) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, limit, shape).astype(dtype)


def flags(*shape: int, seed: int = 0) -> np.ndarray:
    return whole(2, *shape, seed=seed, dtype=bool)


def weight(*shape: int) -> Weight:
    return Weight(real(*shape, seed=1) / np.float32(np.prod(shape[1:]) ** 0.5))


def floats(*values: float) -> Weight:
    return Weight(np.array(values, np.float32))


def unary() -> Cases:
    x = real(*IMAGE)
    for op in (
        "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf "
        "IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
        "Softsign Tan Tanh ThresholdedRelu"
    ).split():
        yield Case(op, x)
    for op in ["Acos", "Asin", "Atanh", "Log", "Sqrt"]:
        yield Case(op, unit(*IMAGE))
    yield Case("Acosh", 1 / unit(*IMAGE))
    yield Case("Swish", x, opset=24)
    yield Case("Gelu tanh", x, approximate="tanh")
    yield Case("Clip", x, np.float32(0), np.float32(6))
    yield Case("Not", flags(*IMAGE))
    for dtype in (np.int32, np.int64):
        n, name = whole(99, *IMAGE, dtype=dtype) - 50, dtype.__name__
        yield from (Case(f"{op} {name}", n) for op in ["Abs", "BitwiseNot", "Neg"])
        yield Case(f"Clip {name}", n, dtype(0), dtype(6))
    yield Case("Sqrt double", unit(*IMAGE).astype(np.float64))
    yield Case("Tanh float16", real(*IMAGE, dtype=np.float16))


def binary() -> Cases:
    x, y = real(*IMAGE), real(*IMAGE, seed=1)
    for op in "Add Sub Mul Div Min Max Equal Less LessOrEqual Greater GreaterOrEqual".split():
        yield Case(op, x, y)
    for op in ["Add", "Mul", "Div", "Max", "Greater"]:
        yield Case(f"{op} scalar", x, np.float32(0.3))
    yield Case("Add by channel", x, weight(64, 1, 1))
    yield Case("Add by row", real(*TOKENS), weight(768))
    yield Case("Sub rows of 3", real(640, 640, 3), weight(3))
    yield Case("Mul outer", real(1024, 1), real(1, 1024))
    yield Case("Add float16", *(real(*IMAGE, seed=i, dtype=np.float16) for i in (0, 1)))
    yield Case("Add double", *(real(*IMAGE, seed=i, dtype=np.float64) for i in (0, 1)))
    yield from (Case(op, x, y, x) for op in ["Sum", "Mean"])
    for dtype in (np.int32, np.int64):
        a, b = whole(999, *IMAGE, dtype=dtype), whole(99, *IMAGE, seed=1, dtype=dtype) + 1
        for op in "Add Mul Div Mod Min Equal Less BitwiseAnd BitwiseOr BitwiseXor".split():
            yield Case(f"{op} {dtype.__name__}", a, b)
    yield Case("BitShift", whole(256, *IMAGE, dtype=np.uint8), np.uint8(4), direction="RIGHT")
    yield Case("Mod float", x, y, fmod=1)
    yield Case("Pow", unit(*IMAGE), y)
    yield from (Case(f"Pow {p}", unit(*IMAGE), np.float32(p)) for p in (2, 3, 0.5))
    yield Case("Pow int64 2", x, np.int64(2))
    yield Case("PRelu", x, weight(64, 1, 1))
    yield from (Case(op, flags(*IMAGE), flags(*IMAGE, seed=1)) for op in ["And", "Or", "Xor"])
    yield Case("Where", flags(*IMAGE), x, y)
    yield Case("Where causal mask", np.tri(128, dtype=bool), x, np.float32(-1e4))


def casts() -> Cases:
    for source, targets in {
        "float32": "float16 float64 int32 int64 uint8 bool",
        "float16": "float32",
        "float64": "float32",
        "int64": "float32 int32 bool",
        "int32": "float32 int64",
        "uint8": "float32 int32",
        "bool": "float32 int64",
    }.items():
        x = (unit(*IMAGE) * 200 * flags(*IMAGE, seed=1)).astype(source)
        for target in targets.split():
            to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
            yield Case(f"Cast {source} to {target}", x, to=to)
    yield Case("CastLike", real(*IMAGE), np.float16(0))
    yield Case("BitCast", real(*IMAGE), to=TensorProto.INT32, opset=26)


def reductions() -> Cases:
    x = unit(*IMAGE)
    for kind in "L1 L2 LogSum LogSumExp Max Mean Min Sum SumSquare".split():
        yield Case(f"Reduce{kind}", unit(*TOKENS), [-1])
    yield Case("ReduceProd", 1 + real(*TOKENS) / 99, [-1])
    for op in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"]:
        yield Case(f"{op} all", unit(256, 256, 4))
        yield Case(f"{op} channels", x, [1])
        yield Case(f"{op} first axis", unit(*MATRIX), [0])
        yield Case(f"{op} rows of 4", unit(1 << 18, 4), [1])
    yield Case("ReduceMean planes", x, [2, 3])
    yield Case("ReduceMean outer and inner", unit(16, 64, 32, 32), [0, 2, 3])
    for op, dtype in itertools.product(["ReduceSum", "ReduceMax"], (np.int32, np.int64)):
        yield Case(f"{op} {dtype.__name__}", whole(99, *MATRIX, dtype=dtype), [1])
    for op in ["ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization"]:
        yield Case(op, real(*TOKENS), axis=-1)
    yield from (Case(f"{op} channels", x, axis=1) for op in ["ArgMax", "Softmax"])
    yield Case("Softmax rows of 4", real(1 << 18, 4))
    yield from (Case(f"CumSum axis {axis}", unit(*MATRIX), np.int64(axis)) for axis in (0, 1))
    yield Case("CumSum int64", whole(2, *MATRIX), np.int64(1))
    yield Case("CumProd", 1 + real(*MATRIX) / 99, np.int64(1), opset=26)
    yield Case("TopK 1", real(32, 32000), [1], outputs=2)
    yield Case("TopK 50", real(32, 32000), [50], outputs=2)
    yield Case("TopK 2 of 8", real(1 << 16, 8), [2], outputs=2)
    yield Case("TopK all", real(8, 8192), [8192], outputs=2)
    yield Case("Unique", whole(5000, 1 << 17), outputs=4)


def layouts() -> Cases:
    x = real(*IMAGE)
    yield Case("Transpose matrix", real(*MATRIX))
    yield Case("Transpose to NHWC", x, perm=[0, 2, 3, 1])
    yield Case("Transpose heads", real(4, 384, 12, 64), perm=[0, 2, 1, 3])
    yield Case("Transpose keys", real(4, 384, 12, 64), perm=[0, 2, 3, 1])
    yield Case("Transpose RGB", real(1, 640, 640, 3), perm=[0, 3, 1, 2])
    yield Case("Transpose RGB uint8", whole(256, 1080, 1920, 3, dtype=np.uint8), perm=[2, 0, 1])
    yield Case("Transpose uint8", whole(256, *MATRIX, dtype=np.uint8))
    yield Case("Transpose float16", real(*MATRIX, dtype=np.float16))
    yield Case("Concat channels", x, x, axis=1)
    yield Case("Concat rows of 2", real(1 << 18, 2), real(1 << 18, 2), axis=1)
    yield Case("Split", real(*TOKENS), axis=2, num_outputs=3, outputs=3)
    yield Case("Slice", real(*TOKENS), [0], [384], [2])
    yield Case("Slice by 2", x, [0, 0], [128, 128], [2, 3], [2, 2])
    yield Case("Slice backwards", x, [-1], [-999], [3], [-1])
    yield Case("Expand", real(4, 1, 1, 256), [4, 4, 256, 256])
    yield Case("Expand last axis", real(1 << 18, 1), [1 << 18, 4])
    yield Case("Tile", real(256, 256), [4, 4])
    for mode in ["constant", "reflect"]:
        yield Case(f"Pad {mode}", x, [0, 0, 1, 1] * 2, mode=mode)
    yield Case("CenterCropPad", x, [1, 64, 100, 140])
    for mode in ["DCR", "CRD"]:
        yield Case(f"DepthToSpace {mode}", x, blocksize=2, mode=mode)
    yield Case("SpaceToDepth", x, blocksize=2)
    yield from (Case(op, x) for op in "Identity Flatten Squeeze Dropout Shape Size".split())
    yield Case("Reshape", x, [64, -1])
    yield Case("Unsqueeze", x, [0])
    yield Case("ConstantOfShape", np.array(IMAGE))
    yield Case("Range", np.array(0), np.int64(1 << 20), np.int64(1))
    yield from (Case(op, real(*MATRIX)) for op in ["EyeLike", "Trilu"])
    yield Case("OneHot", whole(1000, 1024), np.int64(1000), floats(0, 1))


def indexing() -> Cases:
    x, places = real(*MATRIX), whole(1024, *MATRIX)
    yield Case("Gather embeddings", weight(8000, 768), whole(8000, 4, 384))
    yield Case("Gather columns", x, whole(1024, 1024), axis=1)
    yield Case("Gather elements", real(1 << 16), whole(1 << 16, 1 << 20))
    yield Case("Gather one", real(1 << 18, 4), np.int64(2), axis=1)
    yield from (Case(f"GatherElements axis {i}", x, places, axis=i) for i in (0, 1))
    yield Case("GatherND rows", x, whole(1024, 1024, 1))
    yield Case("GatherND elements", x, whole(1024, 1 << 18, 2))
    distinct = np.argsort(x)[:, :512].copy()
    yield Case("Scatter", x, distinct, real(1024, 512), axis=1, opset=10)
    yield Case("ScatterElements", x, distinct, real(1024, 512), axis=1)
    yield Case("ScatterElements add", x, places, x, reduction="add")
    yield Case("ScatterND rows", x, distinct[0, :, None].copy(), real(512, 1024))
    yield Case("ScatterND elements", x, np.argwhere(x > 1), x[x > 1] + 1)
    yield Case("TensorScatter", real(2, 8, 1024, 64), real(2, 8, 4, 64), [5, 9], opset=24)
    yield Case("NonZero", flags(*MATRIX))
    yield Case("Compress", x, flags(1024), axis=0)
    yield Case("Compress elements", x, flags(1 << 20))
    yield Case("ReverseSequence", real(128, 32, 256), whole(128, 32) + 1)
    yield Case("Col2Im", real(1, 288, 4096), [64, 64], [3, 3], pads=[1] * 4)


def products() -> Cases:
    yield Case("MatMul", real(384, 768), weight(768, 768))
    yield Case("MatMul heads", real(12, 384, 64), real(12, 64, 384))
    yield Case("MatMul vector", real(1, 2048), weight(2048, 2048))
    yield Case("MatMul 4x4", real(1 << 15, 4, 4), real(1 << 15, 4, 4, seed=1))
    yield Case("MatMul double", *[real(384, 384, dtype=np.float64)] * 2)
    yield Case("MatMul int32", *[whole(99, 256, 256, dtype=np.int32)] * 2)
    yield Case("Gemm", real(384, 768), weight(768, 768), weight(768), transB=1)
    yield Case("Gemm vector", real(1, 2048), weight(1000, 2048), weight(1000), transB=1)
    yield Case("Einsum heads", *[real(2, 256, 8, 64)] * 2, equation="bqhd,bkhd->bhqk")
    yield Case("Einsum dots", *[real(*TOKENS)] * 2, equation="bij,bij->bi")
    yield Case("Einsum outer", real(1024), real(1024), equation="i,j->ij")
    yield Case("Det", real(2048, 8, 8) / 8 + np.eye(8, dtype=np.float32))
    x, same = real(1, 64, 56, 56), [1] * 4
    yield Case("Conv 3x3", x, weight(64, 64, 3, 3), weight(64), pads=same)
    yield Case("Conv 1x1", x, weight(256, 64, 1, 1))
    yield Case("Conv 7x7 by 2", real(1, 3, 224, 224), weight(64, 3, 7, 7), strides=[2, 2])
    yield Case("Conv patches", real(1, 3, 224, 224), weight(768, 3, 16, 16), strides=[16, 16])
    yield Case("Conv small planes", real(1, 512, 7, 7), weight(512, 512, 3, 3), pads=same)
    yield Case("Conv depthwise", real(*IMAGE), weight(64, 1, 3, 3), group=64, pads=same)
    yield Case("Conv groups", x, weight(64, 4, 3, 3), group=16, pads=same)
    yield Case("Conv 1-D dilated", real(1, 64, 8000), weight(64, 64, 5), dilations=[3])
    yield Case("Conv 3-D", real(1, 16, 16, 32, 32), weight(16, 16, 3, 3, 3))
    yield Case("ConvTranspose", x, weight(64, 32, 4, 4), strides=[2, 2], pads=same)
    yield Case("ConvTranspose 1-D", real(1, 128, 800), weight(128, 64, 16), strides=[8])
    yield Case("DeformConv", x, weight(64, 64, 3, 3), real(1, 18, 56, 56), pads=same)
    heads = [real(1, 12, 384, 64, seed=i) for i in range(3)]
    yield Case("Attention", *heads)
    yield Case("Attention causal", *heads, is_causal=1)
    yield Case("Attention one query", real(1, 32, 1, 128), *[real(1, 8, 1024, 128)] * 2)
    yield Case("RotaryEmbedding", real(4, 12, 384, 64), *[weight(384, 32)] * 2, whole(384, 4, 384))
    for (op, gates), batch in itertools.product({"RNN": 1, "GRU": 3, "LSTM": 4}.items(), (1, 16)):
        weights = [weight(1, gates * 256, 256)] * 2
        yield Case(f"{op} batch of {batch}", real(64, batch, 256), *weights, hidden_size=256)


def quantized() -> Cases:
    x, levels = real(*IMAGE), whole(256, *IMAGE, dtype=np.uint8)
    scale, zero, scales = np.float32(1 / 32), np.uint8(128), Weight(unit(64))
    yield Case("QuantizeLinear", x, scale, zero)
    yield Case("QuantizeLinear by channel", x, scales)
    yield Case("QuantizeLinear last axis", real(1 << 14, 64), scales)
    yield Case("DequantizeLinear", levels, scale, zero)
    yield Case("DequantizeLinear by channel", levels, scales)
    yield Case("DequantizeLinear blocks", levels, unit(1, 64, 128, 4), axis=3, block_size=32)
    yield Case("DynamicQuantizeLinear", x, outputs=3)
    rows, image = whole(256, 384, 768, dtype=np.uint8), whole(256, 1, 64, 56, 56, dtype=np.uint8)
    matrix = Weight(whole(64, 768, 768, dtype=np.int8) - 32)
    filters = Weight(whole(64, 64, 64, 3, 3, dtype=np.int8) - 32)
    rest = [scale, np.int8(0), np.float32(1), zero]
    yield Case("MatMulInteger", rows, matrix, zero)
    yield Case("QLinearMatMul", rows, scale, zero, matrix, *rest)
    yield Case("ConvInteger", image, Weight(filters.array.view(np.uint8)), zero)
    yield Case("QLinearConv", image, scale, zero, filters, *rest)
    single = Weight(filters.array[:, :1])
    yield Case("QLinearConv depthwise", image, scale, zero, single, *rest, group=64)


def layers() -> Cases:
    x, channels, row = real(*IMAGE), Weight(unit(64)), weight(768)
    for op in ["MaxPool", "AveragePool", "LpPool"]:
        yield Case(f"{op} 3x3 by 2", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        yield Case(f"Global{op}", x, opset=21)
    halving: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield from (Case(f"{op} 2x2", x, **halving) for op in ["MaxPool", "AveragePool"])
    yield Case("MaxPool indices", x, outputs=2, **halving)
    yield Case("MaxPool uint8", whole(256, *IMAGE, dtype=np.uint8), **halving)
    yield Case("GlobalAveragePool 7x7", real(8, 2048, 7, 7))
    corners = np.arange(x.size).reshape(IMAGE)[..., ::2, ::2].copy()
    yield Case("MaxUnpool", real(*corners.shape), corners, **halving)
    yield Case("BatchNormalization", x, *[channels] * 4)
    yield Case("BatchNormalization rows", real(1 << 14, 64), *[channels] * 4)
    yield Case("InstanceNormalization", x, channels, channels)
    yield Case("GroupNormalization", x, channels, channels, num_groups=8)
    yield Case("LayerNormalization", real(*TOKENS), row, row)
    yield Case("RMSNormalization", real(*TOKENS), row)
    yield Case("MeanVarianceNormalization", x)
    yield Case("LRN", x, size=5)
    scores, labels = real(1024, 1000), whole(1000, 1024)
    yield Case("NegativeLogLikelihoodLoss", scores, labels)
    yield Case("SoftmaxCrossEntropyLoss", scores, labels)


def sampling() -> Cases:
    x, photo, double = real(1, 64, 64, 64), real(1, 3, 720, 1280), floats(1, 1, 2, 2)
    for mode in ["nearest", "linear", "cubic"]:
        yield Case(f"Resize {mode} up", x, None, double, mode=mode)
        yield Case(f"Resize {mode} down", photo, None, None, [1, 3, 224, 224], mode=mode)
        yield Case(f"GridSample {mode}", x, real(1, 64, 64, 2) / 2, mode=mode)
    yield Case("Resize antialias", photo, None, None, [1, 3, 224, 224], mode="linear", antialias=1)
    yield Case("Resize NHWC", x, None, floats(1, 2, 2, 1), mode="linear")
    yield Case("Resize 3-D", real(1, 4, 32, 32, 32), None, floats(1, 1, 2, 2, 2), mode="linear")
    exported: dict[str, Any] = {
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "floor",
    }
    yield Case("Resize nearest floor", x, None, double, **exported)
    yield Case("Upsample", x, double, opset=9)
    yield Case("AffineGrid", real(2, 2, 3), [2, 3, 512, 512])
    corners = unit(4000, 2) * 48
    boxes = np.hstack([corners, corners + unit(4000, 2, seed=1) * 16])
    yield Case("RoiAlign", x, boxes[:200], whole(1, 200), output_height=7, output_width=7, opset=21)
    yield Case(
        "MaxRoiPool", x, np.pad(boxes[:200], [(0, 0), (1, 0)]), pooled_shape=[7, 7], opset=21
    )
    yield Case("NonMaxSuppression", boxes[None], unit(1, 8, 4000, seed=2), [200], floats(0.5))
    yield Case("DFT", real(256, 1024, 1))
    yield Case("STFT", real(1, 48000, 1), np.int64(160), Weight(unit(400)))
    for op in ["BlackmanWindow", "HammingWindow", "HannWindow"]:
        yield Case(op, np.array(1 << 16))
    bands = [np.int64(2048), np.int64(16000), np.float32(0), np.float32(8000)]
    yield Case("MelWeightMatrix", np.array(128), *bands)


def random_numbers() -> Cases:
    for op in ["RandomNormal", "RandomUniform"]:
        yield Case(op, shape=MATRIX, opset=21)
        yield Case(f"{op}Like", real(*MATRIX), opset=21)
    yield Case("Bernoulli", unit(*MATRIX), opset=21)
    yield Case("Multinomial", real(32, 32000), opset=21)


def sequences_and_control() -> Cases:
    x = real(256, 4096)
    rows = tuple(x)
    yield Case("SplitToSequence", x)
    yield Case("SequenceConstruct", *rows[:64])
    yield Case("ConcatFromSequence", rows, axis=0)
    yield Case("SequenceAt", rows, np.int64(9))
    yield Case("SequenceInsert", rows, rows[0])
    yield from (Case(op, rows) for op in ["SequenceErase", "SequenceLength"])
    yield from (Case(op, x) for op in ["OptionalGetElement", "OptionalHasElement"])
    graph = parser.parse_graph
    yield Case("SequenceMap", rows, body=graph("g (float[N] a) => (float[N] b) { b = Neg(a) }"))
    branch = graph("g () => (float[] b) { b = Cast<to = 1>(x0) }")
    yield Case("If", np.array(True), then_branch=branch, else_branch=branch)
    step = "float[N] s{}) => ({}float[N] t, float[N] u) {{ t = Add(s, {}) u = Neg(t) {} }}"
    body = graph("g (int64 i, bool c, " + step.format("", "bool d, ", "s", "d = Identity(c)"))
    yield Case("Loop", np.array(100), np.bool_(True), rows[0], body=body, outputs=2)
    body = graph("g (" + step.format(", float[N] r", "", "r", ""))
    yield Case("Scan", rows[0], x, body=body, num_scan_inputs=1, outputs=2)


def texts() -> Cases:
    words = np.array([f"Word {n}" for n in whole(999, 1 << 15)], object)
    yield Case("StringConcat", words, words)
    yield Case("StringSplit", words, outputs=2)
    yield Case("StringNormalizer", words, case_change_action="LOWER", locale="C.UTF-8")
    yield Case("RegexFullMatch", words, pattern=r"\w+ \d*7")
    pool = list(range(1000))
    grams: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    grams["ngram_counts"] = [0]
    tokens = whole(2000, 256, 512)
    yield Case("TfIdfVectorizer", tokens, mode="TF", pool_int64s=pool, ngram_indexes=pool, **grams)
    names = [f"Word {n}" for n in pool]
    yield Case("ai.onnx.ml.LabelEncoder", words, keys_strings=names, values_int64s=pool, opset=4)
    yield Case("ai.onnx.ml.CategoryMapper", words, cats_strings=names, cats_int64s=pool, opset=1)


def forest(trees: int, depth: int, leaf_prefix: str) -> dict[str, Any]:
    """Complete trees over 64 features."""
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    return {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": whole(64, len(node)),
        "nodes_values": real(len(node)),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        f"{leaf_prefix}_treeids": tree[is_leaf],
        f"{leaf_prefix}_nodeids": node[is_leaf],
        f"{leaf_prefix}_ids": node[is_leaf] % 3,
        f"{leaf_prefix}_weights": unit(int(is_leaf.sum())),
    }


def classical() -> Cases:
    x, few, three = real(1 << 14, 64), real(2048, 64), [0, 1, 2]

    def case(op: str, *inputs: Any, **given: Any) -> Case:
        return Case(f"ai.onnx.ml.{op}", *inputs, opset=1, **given)

    yield case("ArrayFeatureExtractor", x, whole(64, 32))
    yield case("Binarizer", x)
    yield case("Normalizer", x, norm="L2")
    yield case("Scaler", x, offset=real(64), scale=unit(64))
    yield case("Imputer", x, imputed_value_floats=[1.0], replaced_value_float=np.nan)
    yield case("FeatureVectorizer", x, x, inputdimensions=[64, 64])
    yield case("OneHotEncoder", whole(64, 1 << 14), cats_int64s=list(range(64)))
    linear = {"coefficients": real(3 * 64), "intercepts": real(3)}
    yield case("LinearRegressor", x, targets=3, **linear)
    yield case("LinearClassifier", x, classlabels_ints=three, outputs=2, **linear)
    svm = {"kernel_type": "RBF", "kernel_params": [0.01, 0, 3.0], "support_vectors": real(96 * 64)}
    yield case("SVMRegressor", few, n_supports=96, coefficients=real(96), rho=[0.5], **svm)
    svm |= {"vectors_per_class": [32] * 3, "coefficients": real(2 * 96), "rho": real(3)}
    yield case("SVMClassifier", few, classlabels_ints=three, outputs=2, **svm)
    yield case("TreeEnsembleRegressor", few, n_targets=3, **forest(100, 6, "target"))
    trees = forest(100, 6, "class")
    yield case("TreeEnsembleClassifier", few, classlabels_int64s=three, outputs=2, **trees)
    yield case("ZipMap", unit(1 << 12, 3), classlabels_int64s=three)


def all_cases() -> Cases:
    families = [unary, binary, casts, reductions, layouts, indexing, products, quantized, layers]
    families += [sampling, random_numbers, sequences_and_control, texts, classical]
    return itertools.chain.from_iterable(family() for family in families)
