"""Downloads a Llama-style model and writes it as an 8-bit GGUF file: `python llama_gguf.py NAME FILE`.

conda-forge's llama.cpp comes without a converter, and the one upstream needs PyTorch. This runs in an environment of
its own, with the packages that local_model.py names.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import ml_dtypes
import numpy
import safetensors
from huggingface_hub import snapshot_download

Q8 = gguf.GGMLQuantizationType.Q8_0


def describe(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    for setting, add in {
        "num_hidden_layers": writer.add_block_count,
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
    }.items():
        add(config[setting])


def add_vocabulary(writer, folder):
    texts, _, kinds = zip(*gguf.BpeVocab(folder).all_tokens(), strict=True)
    markers = {token["id"] for token in json.loads((folder / "tokenizer.json").read_text())["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(texts)
    writer.add_token_types([gguf.TokenType.CONTROL if n in markers else kind for n, kind in enumerate(kinds)])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_weights(writer, folder, config):
    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    # Transformers rotates row i of a head with row i + head/2. llama.cpp rotates neighbours.
    paired = numpy.arange(head).reshape(2, -1).T.ravel()
    for name, stored in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        weights = numpy.frombuffer(stored["data"], ml_dtypes.bfloat16).astype("float32").reshape(stored["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights.reshape(-1, head, weights.shape[1])[:, paired].reshape(weights.shape)
        target = renamed.get_name(name.removesuffix(".weight")) + ".weight"
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(weights, Q8), raw_dtype=Q8)


def convert(name, file):
    with TemporaryDirectory(dir=file.parent) as scratch:
        wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
        folder = Path(snapshot_download(name, local_dir=scratch, allow_patterns=wanted))
        config = json.loads((folder / "config.json").read_text())
        writer = gguf.GGUFWriter(folder / file.name, "llama")
        describe(writer, config)
        add_vocabulary(writer, folder)
        add_weights(writer, folder, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        (folder / file.name).rename(file)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
