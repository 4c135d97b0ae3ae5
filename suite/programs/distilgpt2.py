"""Export distilbert/distilgpt2 for distilgpt2.cu, with the tokens and logits that `transformers` gives.

    python distilgpt2.py DIRECTORY [prompt=TEXT] [tokens=N] [layers=N] [vocabulary=N]

Give the CUDA program the same arguments and data=DIRECTORY. `layers` and `vocabulary` cut the model down to
its first layers and let it choose among its first tokens only, which makes a quick test.

The files are bare little-endian arrays:

    weights.f16    every parameter, in the order of `parameters`
    prompt.i32     the prompt's tokens
    tokens.i32     the tokens that greedy decoding adds
    logits.f32     [tokens, vocabulary], from which those were chosen
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

from gcl_sampler.support.files import atomic_write

MODEL = "distilbert/distilgpt2"
LAYERS, VOCABULARY, POSITIONS = 6, 50257, 1024


def parameters(model: GPT2LMHeadModel) -> Iterator[torch.Tensor]:
    """In the order of `Weights` in distilgpt2.cu. A matrix has one row for each of its outputs."""
    body = model.transformer
    yield from (body.wte.weight, body.wpe.weight, body.ln_f.weight, body.ln_f.bias)
    for layer in body.h:
        for norm in (layer.ln_1, layer.ln_2):
            yield from (norm.weight, norm.bias)
        for linear in (layer.attn.c_attn, layer.attn.c_proj, layer.mlp.c_fc, layer.mlp.c_proj):
            yield from (linear.weight.T, linear.bias)


@torch.inference_mode()
def export(directory: Path, prompt: torch.Tensor, tokens: int, layers: int, vocabulary: int) -> None:
    """The expected results come from the float32 model, so they also test that half precision is enough."""
    model = GPT2LMHeadModel.from_pretrained(MODEL, use_safetensors=True, dtype=torch.float32)
    del model.transformer.h[layers:]
    model.config.n_layer = layers
    model.generation_config.eos_token_id = None  # the CUDA program does not stop at the end of a text
    generated = model.generate(
        prompt[None],
        do_sample=False,
        max_new_tokens=tokens,
        suppress_tokens=list(range(vocabulary, VOCABULARY)) or None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    arrays = {
        "weights.f16": torch.cat([parameter.half().flatten() for parameter in parameters(model)]),
        "prompt.i32": prompt.int(),
        "tokens.i32": generated.sequences[0, len(prompt) :].int(),
        "logits.f32": torch.cat(generated.logits)[:, :vocabulary],
    }
    for name, array in arrays.items():
        with atomic_write(directory / name, "wb") as file:
            file.write(array.numpy().tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    command = parser.parse_args()

    settings = {"prompt": "The quick brown fox jumps over the lazy", "tokens": "2"}
    settings |= {"layers": str(LAYERS), "vocabulary": str(VOCABULARY)}
    for setting in command.settings:
        name, equals, value = setting.partition("=")
        if not equals or name not in settings:
            parser.error(f"{setting} is none of {', '.join(f'{known}=...' for known in settings)}")
        settings[name] = value
    sizes = {}
    for name, limit in (("tokens", POSITIONS - 1), ("layers", LAYERS), ("vocabulary", VOCABULARY)):
        if not settings[name].isdecimal() or not 1 <= int(settings[name]) <= limit:
            parser.error(f"{name} must be a whole number from 1 to {limit}")
        sizes[name] = int(settings[name])

    prompt = torch.tensor(AutoTokenizer.from_pretrained(MODEL).encode(settings["prompt"]))
    if not 1 <= len(prompt) <= (room := POSITIONS - sizes["tokens"]):
        parser.error(f"the prompt has {len(prompt)} tokens, but must have from 1 to {room}")
    export(command.directory, prompt, **sizes)


if __name__ == "__main__":
    main()
