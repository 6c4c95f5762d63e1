"""SmolLM2 in float32, as llama.cpp reads it. Its builds come without a converter."""

import json
import sys
from pathlib import Path

import gguf
from safetensors.torch import load_file

job = json.load(sys.stdin)
folder = Path(job["model"])
config = json.loads((folder / "config.json").read_bytes())
tokenizer = json.loads((folder / "tokenizer.json").read_bytes())

file = gguf.GGUFWriter(job["gguf"], "llama")
file.add_block_count(config["num_hidden_layers"])
file.add_context_length(config["max_position_embeddings"])
file.add_embedding_length(config["hidden_size"])
file.add_feed_forward_length(config["intermediate_size"])
file.add_head_count(config["num_attention_heads"])
file.add_head_count_kv(config["num_key_value_heads"])
file.add_layer_norm_rms_eps(config["rms_norm_eps"])
file.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
file.add_tokenizer_model("gpt2")
file.add_tokenizer_pre("smollm")
file.add_token_list(tokens)
file.add_token_types(
    [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
)
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(file)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
half = config["hidden_size"] // config["num_attention_heads"] // 2
for name, weight in load_file(folder / "model.safetensors").items():
    if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and not halves.
        weight = weight.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
    file.add_tensor(names.get_name(name, [".weight"]), weight.float().numpy())
file.write_header_to_file()
file.write_kv_data_to_file()
file.write_tensors_to_file()
file.close()
