"""One record for each operator, in one or more modules for each family."""

from __future__ import annotations

import importlib

from cases.declaring.operator import Operator

# In the order in which plans and reports list their operators.
_MODULES = """
    unary_transcendental prod unary_exact binary tensor_scalar comparison ternary reduction scan
    data_movement activation activation_gradient softmax norm matmul convolution pooling resize vision
    loss_labels loss_pointwise loss_ctc loss_parallel index_gather index_scatter index_slices
    index_embedding index_repeat foreach optimizer attention_flash attention_rotary attention_sampling
    attention_compress attention_selected generator math_gradient quantization_static quantization_dynamic
    quantization_activation quantization_norm random random_draws linear_algebra linear_algebra_vectors fused
    recurrent quantized_matmul quantized_layers sort sort_search sort_unique sort_sampling histogram routing
"""
RECORDS: tuple[Operator, ...] = tuple(
    record for name in _MODULES.split() for record in importlib.import_module(f"{__name__}.{name}").RECORDS
)
