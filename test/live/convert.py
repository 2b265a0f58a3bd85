"""Downloads a Llama-shaped model with a GPT-2 tokenizer, such as SmolLM2, and writes it as GGUF.

llama.cpp's full converter needs PyTorch and is not in its conda package, so this uses only its `gguf` library.
Usage: convert.py REPOSITORY OUTPUT
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

repository, output = sys.argv[1], Path(sys.argv[2])


def download(name: str) -> Path:
    return Path(hf_hub_download(repository, name, local_dir=output.parent / "download"))


def interleave(weights: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates the two halves of a head against each other, and llama.cpp rotates neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


config = json.loads(download("config.json").read_text())
tokenizer = json.loads(download("tokenizer.json").read_text())
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
partial = output.with_suffix(".partial")

writer = gguf.GGUFWriter(partial, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, stored in load_file(download("model.safetensors")).items():
    weights = stored.astype(np.float32)
    if (kind := name.split(".")[-2]) in heads:
        weights = interleave(weights, heads[kind])
    form = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(weights, form), raw_dtype=form)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
partial.rename(output)
