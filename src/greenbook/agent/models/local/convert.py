"""Turns SmolLM2's safetensors into a Q8_0 GGUF with numpy. Its publisher has no GGUF of it."""

import asyncio
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SOURCES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
SIZE_RATIO = 34 / 64
"""Q8_0 keeps 32 weights in 34 bytes, and the source has them in 64."""

_Q8 = gguf.GGMLQuantizationType.Q8_0


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    start: int  # in the file
    end: int


async def convert(source: Path, target: Path, title: str) -> None:
    """One tensor is in memory at a time, and a cancelled turn waits for no more than that one."""
    config, weights = _json(source / "config.json"), source / "model.safetensors"
    partial = target.with_suffix(".part")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_name(title)
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = _tensors(weights)
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",)) or tensor.name
        kind = gguf.GGMLQuantizationType.F32 if len(tensor.shape) == 1 else _Q8
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(await asyncio.to_thread(_quantised, weights, tensor, config))
    finally:
        writer.close()
    partial.replace(target)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], source: Path) -> None:
    tokenizer = _json(source / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")  # splits numbers into digits, as in training
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the template opens with that token itself
    writer.add_chat_template(_json(source / "tokenizer_config.json")["chat_template"])


def _tensors(path: Path) -> list[_Tensor]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        entries = json.loads(file.read(length))
    entries.pop("__metadata__", None)
    return [
        _Tensor(
            name, tuple(entry["shape"]), *(8 + length + offset for offset in entry["data_offsets"])
        )
        for name, entry in entries.items()
    ]


def _quantised(path: Path, tensor: _Tensor, config: dict[str, Any]) -> NDArray[Any]:
    # The weights are bfloat16, which is the upper half of a float32.
    count = (tensor.end - tensor.start) // 2
    bits = np.fromfile(path, "<u2", count, offset=tensor.start).astype(np.uint32)
    bits <<= 16
    values = bits.view(np.float32).reshape(tensor.shape)
    if tensor.name.endswith("q_proj.weight"):
        values = _interleave(values, config["num_attention_heads"])
    elif tensor.name.endswith("k_proj.weight"):
        values = _interleave(values, config["num_key_value_heads"])
    return values if values.ndim == 1 else gguf.quantize(values, _Q8)


def _interleave(tensor: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
