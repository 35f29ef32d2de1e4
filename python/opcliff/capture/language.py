"""Loads a Hugging Face causal model, and makes the calls of a prompt and its decode steps."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import torch
import transformers

from opcliff.capture import decoder
from opcliff.capture.calls import Use
from opcliff.errors import ModelError

_PROMPT = "The quick brown fox jumps over"


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400]
        raise ModelError(
            f"transformers cannot load {name}: {type(error).__name__}: {reason}"
        ) from error


def _load(name: str, weigh: Callable[[int], None]) -> Any:
    """`weigh` hears the size of the weights before any is fetched."""
    kind = transformers.AutoModelForCausalLM
    with _reading(f"{name} as a causal language model"):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            outline = kind.from_config(config, dtype=torch.float32)
        weigh(sum(each.nbytes for each in outline.parameters()))
        model, loading = kind.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(f"{name} lacks weights that a causal model needs, such as {missing[0]}")
    return model.eval()


def _tokens(name: str, prompt: str, vocabulary: int) -> list[int]:
    """A folder with no tokenizer gets arbitrary ones."""
    tokens: list[int] = []
    with _reading(f"the tokenizer of {name}") if prompt else contextlib.suppress(Exception):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        tokens = tokenizer(prompt or _PROMPT)["input_ids"]
    if len(tokens) > 1:
        return tokens
    if prompt:
        raise ModelError(f"--prompt must make at least two tokens with the tokenizer of {name}")
    return [(7 + 31 * place) % vocabulary for place in range(6)]


def _empty_cache(model: Any, tokens: list[int], length: int) -> list[torch.Tensor]:
    result = model(input_ids=torch.tensor([tokens]), use_cache=True)
    layers = getattr(result, decoder.cache_keyword(model)).layers
    held = [each for layer in layers for each in (layer.keys, layer.values)]
    return [each.new_zeros(*each.shape[:2], length, each.shape[3]) for each in held]


def _decode(model: Any, tokens: list[int], steps: int) -> tuple[list[Any], list[torch.Tensor]]:
    """The calls of greedy decoding, and an empty cache. Raises unless a plain call agrees."""
    # One slot is spare, as torch.export takes a length that fills the cache for a special case.
    cache = _empty_cache(model, tokens, len(tokens) + steps + 1)
    calls = [(torch.tensor([tokens]), torch.arange(len(tokens)))]
    logits = [decoder.Decoder(model)(*calls[0], cache)]
    for position in range(len(tokens), len(tokens) + steps):
        # A token that came twice would hide a backend that keeps the last one.
        scores = logits[-1][:, -1:].clone()
        scores[..., [int(ids[0, -1]) for ids, _ in calls]] = -torch.inf
        calls.append((scores.argmax(-1), torch.tensor([position])))
        logits.append(decoder.Decoder(model)(*calls[-1], cache))
    whole = model(input_ids=torch.cat([ids for ids, _ in calls], 1), use_cache=False).logits
    if not (torch.cat(logits, 1) - whole).norm() <= whole.norm() / 1000:
        raise ValueError(
            "with it, the logits differ from those of one call, as past a sliding window"
        )
    return calls, [each.zero_() for each in cache]


@torch.no_grad()
def use_of_language_model(path: str, decoding: dict[str, Any], weigh: Callable[[int], None]) -> Use:
    """`decoding` is a Decoding of src/worker/model_file.h."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    cloudpickle.register_pickle_by_value(decoder)
    name = path.removeprefix("hf:")
    model = _load(name, weigh)
    tokens = _tokens(name, decoding["prompt"], model.get_input_embeddings().num_embeddings)
    try:
        calls, cache = _decode(model, tokens, decoding["steps"])
    except Exception as error:
        raise ModelError(
            f"opcliff's cache of keys and values does not suit {name} ({type(error).__name__}: "
            f"{error}); write a function that gives the module and its calls"
        ) from error
    if decoding["cache"] == "buffers":
        return Use(decoder.Decoder(model, cache).eval(), [(call, {}) for call in calls])
    return Use(decoder.Decoder(model).eval(), [((*call, cache), {}) for call in calls])
