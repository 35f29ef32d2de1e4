"""A Hugging Face causal model, with a prompt and decode steps."""

import re

import pytest
import torch
import transformers

from kit import opcliff, planted, read_lines


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """A small model of the architecture of SmolLM2."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=96,
        hidden_size=24,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=3,
        num_key_value_heads=1,
        tie_word_embeddings=True,
        initializer_range=0.2,
    )
    folder = tmp_path_factory.mktemp("llama")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def check(folder, model, backends, *flags):
    arguments = ["--backends", backends, "--budget", 0, "--results", "r.jsonl", *flags]
    done = opcliff(folder, "check", model, *arguments)
    print(done.stdout, done.stderr)
    return done, read_lines(folder / "r.jsonl")


@pytest.mark.long
def test_each_backend_gets_the_cache_in_a_form_that_it_keeps(tmp_path, llama):
    backends = "executorch_cpu_fp32[use_default_decompositions=false],onnx_cpu_fp32"
    done, results = check(tmp_path, f"hf:{llama}", backends)
    assert [(each["verdict"], len(each["calls"])) for each in results] == [("pass", 9)] * 2
    assert done.stdout.count("decode 8") == 2


def test_the_first_step_that_differs_is_named(tmp_path, llama):
    backends = ",".join(planted("caches", each) for each in ("loses_it", "misplaces_a_token"))
    done, results = check(tmp_path, llama, backends, "--decode-steps", 4)
    assert [each["verdict"] for each in results] == ["wrong"] * 2
    assert re.findall(r"decode (\d) .*the first step that differs", done.stdout) == ["1", "3"]


def test_a_model_that_would_not_fit_is_refused_before_its_weights_are_read(tmp_path):
    transformers.LlamaConfig(num_hidden_layers=1000).save_pretrained(tmp_path / "giant")
    done = opcliff(tmp_path, "check", "giant", "--backends", "onnx_cpu_fp32")
    assert done.returncode == 2 and re.search(r"needs about [\d.,]+ [GT]iB of memory", done.stderr)
