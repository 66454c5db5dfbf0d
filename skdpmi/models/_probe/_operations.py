"""What torch's operations do, by the names under which a probe sees them."""

from collections.abc import Callable

# fmt: off
# The result holds the same values.
COPIES = frozenset({
    "alias", "alpha_dropout", "bfloat16", "clone", "contiguous", "cpu", "cuda", "data", "detach",
    "double", "dropout", "dropout1d", "dropout2d", "dropout3d", "float", "half", "to", "type",
    "type_as",
})
# Only the first tensor gives values; any other gives a shape or a dtype.
FIRST_ONLY = frozenset({"expand_as", "reshape_as", "to", "type_as", "view_as"})
# A projection if one side is a weight, and attention if both come from the input.
PRODUCTS = frozenset({
    "addmm", "baddbmm", "bmm", "einsum", "grouped_mm", "grouped_mm_fallback", "linear", "matmul",
    "mm",
})
# A whole attention in one call.
ATTENTION = frozenset({
    "flex_attention", "multi_head_attention_forward", "native_multi_head_attention",
    "scaled_dot_product_attention",
})
# Any of these may join a branch to the residual stream.
ADDITIONS = frozenset({"add", "addcmul", "lerp"})
# They work element by element.
ARITHMETIC = ADDITIONS | {"div", "mul", "neg", "sub", "true_divide", "truediv"}
# A whole nonlinearity in one call.
ACTIVATIONS = frozenset({
    "celu", "elu", "gelu", "hardswish", "hardtanh", "leaky_relu", "mish", "prelu", "relu", "relu6",
    "selu", "silu", "softplus",
})
# Either a nonlinearity, or a step of one that is written out.
CURVES = frozenset({"erf", "expm1", "hardsigmoid", "sigmoid", "tanh"})
# What else an MLP may do between its projections: a norm, a clip, a square.
LOCAL = frozenset({
    "abs", "batch_norm", "clamp", "clamp_max", "clamp_min", "clip", "group_norm", "gt",
    "layer_norm", "linalg_norm", "linalg_vector_norm", "mean", "min", "minimum", "norm", "pow",
    "rms_norm", "rsqrt", "sqrt", "square", "std", "var", "where",
})
# They write some elements of their first argument.
SCATTERS = frozenset({
    "index_add", "index_copy", "index_put", "masked_scatter", "scatter", "scatter_add", "setitem",
})
# With a result of integers, these choose among a token's scores.
CHOICES = frozenset({"argmax", "argsort", "max", "sort", "topk"})
# They only rearrange, select or repeat elements.
MOVES = frozenset({
    "T", "cat", "chunk", "concat", "concatenate", "expand", "expand_as", "flatten", "flip",
    "gather", "getitem", "index_select", "mT", "moveaxis", "movedim", "narrow", "pad", "permute",
    "pixel_shuffle", "pixel_unshuffle", "repeat", "repeat_interleave", "reshape", "reshape_as",
    "roll", "select", "split", "split_with_sizes", "squeeze", "stack", "swapaxes", "t",
    "take_along_dim", "tensor_split", "tile", "transpose", "unbind", "unflatten", "unfold",
    "unsqueeze", "view", "view_as",
})
# They merge the elements along some axes.
REDUCTIONS = frozenset({"amax", "amin", "logsumexp", "max", "mean", "min", "std", "sum", "var"})
# fmt: on

# The name that a probe gives to compiled code, whose operations it cannot see.
KERNEL = "kernel"
# Each of these also has a reflected method and one that works in place, as __radd__ and __iadd__.
_OPERATORS = ("add", "sub", "mul", "truediv", "div", "pow", "matmul")


def name_of(function: Callable[..., object]) -> str:
    """Return one name for a function of torch, its method, its operator and its in-place form."""
    name = getattr(function, "__name__", "")
    if name == "__get__":  # a property, such as T
        descriptor = getattr(function, "__self__", None)
        name = getattr(descriptor, "__name__", "")
    if name.startswith(("__r", "__i")) and name[3:].removesuffix("__") in _OPERATORS:
        return name[3:].removesuffix("__")
    without_overload = name.partition(".")[0]  # as in "add.Tensor"
    return without_overload.strip("_")


def ignores_values(name: str) -> bool:
    """Say whether torch's operation ``name`` takes only a shape or a dtype from its argument."""
    return name.endswith("_like") or name.startswith("new_")


def is_convolution(name: str) -> bool:
    """Say whether an operation is a convolution, in any number of dimensions."""
    return name.startswith(("conv1d", "conv2d", "conv3d", "conv_transpose"))


def resamples(name: str) -> bool:
    """Say whether an operation turns a channels-first map into another."""
    return is_convolution(name) or "pool" in name or name == "interpolate"
