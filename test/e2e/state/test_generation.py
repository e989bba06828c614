"""Bundles from exported folders, against a loop around ONNX Runtime."""

import json
import subprocess

import numpy as np
import pytest

import language_models as lm
import modelc
from dev.paths import build_dir
from harness import command, describe_program, reference_session

PROMPT = [5, 17, 3, 42, 8]
NO_END = {"config": {"eos_token_id": lm.VOCABULARY}}
GENAI = {
    "filename": "fused.onnx",
    "head_size": 8,
    "inputs": {f"past_{n}_names": f"past_key_values.%d.{n}" for n in ("key", "value")},
    "outputs": {f"present_{n}_names": f"present.%d.{n}" for n in ("key", "value")},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return lm.save(tmp_path_factory.mktemp("export") / "chat", NO_END, model=lm.decoder())


@pytest.fixture(scope="module")
def session(folder):
    return modelc.Session(modelc.compile(folder, context=640, target="native"))


def test_greedy_tokens_from_empty_caches(folder, target):
    session = modelc.Session(modelc.compile(folder, context=64, target=target))
    expected = lm.greedy(lm.decoder(), PROMPT, 40)
    assert len(set(expected)) > 5
    for _ in range(2):
        assert list(session.generate(PROMPT, 40)) == expected
    assert list(session.generate(PROMPT, 0)) == []


def test_a_prompt_of_several_chunks(session):
    prompt = np.random.default_rng(0).integers(0, lm.VOCABULARY, 600).tolist()
    assert session.bundle.dims["new_tokens"] == (1, 512)
    assert list(session.generate(prompt, 6)) == lm.greedy(lm.decoder(), prompt, 6)


def test_only_token_ids_cross_and_only_the_last_logits_exist(session):
    assert [(t.dtype, t.shape) for t in session.bundle.outputs] == [("int32", (1,))]
    program = describe_program(session.bundle)
    assert program["read_backs"] == 0
    (head,) = [each for each in program["dispatches"] if "logits" in each["nodes"]]
    assert head["operations"] < 10 * 16 * lm.VOCABULARY


def test_a_genai_export_grows_its_cache_in_place(tmp_path, capfd):
    config = {"genai_config": {"model": {"decoder": GENAI, "eos_token_id": [lm.VOCABULARY]}}}
    bundle = modelc.compile(lm.save(tmp_path / "m", config, fused=lm.fused_decoder()), context=32)
    assert "copied" not in capfd.readouterr().err
    assert list(modelc.Session(bundle).generate(PROMPT, 12)) == lm.greedy(
        lm.fused_decoder(), PROMPT, 12
    )


@pytest.mark.parametrize("merged", [False, True])
def test_an_encoder_and_its_decoders(tmp_path, merged):
    decoders = (
        {"decoder_model_merged": lm.merged_decoder()}
        if merged
        else {"decoder_model": lm.first_decoder(), "decoder_with_past_model": lm.later_decoder()}
    )
    folder = lm.save(tmp_path / "m", NO_END, encoder_model=lm.encoder(), **decoders)
    session = modelc.Session(modelc.compile(folder, context=32))
    for text, mask in (([4, 9, 2, 7, 7], [1, 1, 1, 0, 1]), ([30, 1], [1, 1])):
        inputs = {"input_ids": np.array([text]), "attention_mask": np.array([mask])}
        (hidden,) = reference_session(lm.encoder()).run(None, inputs)
        feed = {"encoder_hidden_states": hidden, "encoder_attention_mask": inputs["attention_mask"]}
        expected = lm.greedy(lm.first_decoder(), [0, 3], 10, **feed)
        assert list(session.generate([0, 3], 10, inputs)) == expected
    assert list(session.generate([0, 3], 10, {"input_ids": [text]})) == expected
    with pytest.raises(modelc.Error, match=r"input 'input_ids' .* is missing"):
        session.generate([0])


def test_the_end_token_stops_a_text_however_its_config_is_saved(tmp_path):
    expected = lm.greedy(lm.decoder(), PROMPT, 40)
    end = list(dict.fromkeys(expected))[4]
    folder = lm.save(tmp_path / "m", NO_END, model=lm.decoder())
    text = json.dumps({"eos_token_id": [200, end]}, indent=1).replace("\n", "\r\n")
    (folder / "generation_config.json").write_text(text, "utf-8-sig", newline="")
    session = modelc.Session(modelc.compile(folder, context=64))
    assert list(session.generate(PROMPT, 40)) == expected[: expected.index(end)]


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1.0), (4, 1.0), (0, 0.6), (6, 0.8), (500, 1e-6)])
def test_samples_follow_the_distribution(session, top_k, top_p):
    logits = lm.last_logits(lm.decoder(), PROMPT).astype(np.float64) / 3
    order = np.argsort(-logits)[: top_k or None]
    shares = np.exp(logits[order]) / np.exp(logits[order]).sum()
    kept = np.cumsum(shares) - shares < top_p
    expected = np.zeros(lm.VOCABULARY)
    expected[order[kept]] = shares[kept] / shares[kept].sum()
    options = {"temperature": 3.0, "top_k": top_k, "top_p": top_p}
    drawn = [next(session.generate(PROMPT, 1, seed=seed, **options)) for seed in range(400)]
    counts = np.bincount(drawn, minlength=lm.VOCABULARY)
    assert not counts[expected == 0].any()
    assert (
        np.abs(counts - 400 * expected) <= 4.5 * np.sqrt(400 * expected * (1 - expected)) + 1
    ).all()


def test_a_seed_repeats_a_text_and_no_seed_does_not(session):
    texts = [
        list(session.generate(PROMPT, 30, temperature=5.0, seed=s))
        for s in (1, 1, 2**40 + 1, None, None)
    ]
    assert texts[0] == texts[1] and len({tuple(text) for text in texts}) == 4
    assert list(session.generate(PROMPT, 9, temperature=1e-40)) == list(session.generate(PROMPT, 9))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt_ids": []}, "the prompt is empty"),
        ({"prompt_ids": [3, -1]}, "negative token id"),
        ({"prompt_ids": "hello"}, "a list of token ids"),
        ({"prompt_ids": [lm.VOCABULARY]}, "Gather"),
        ({"prompt_ids": [1] * 641}, "641 tokens, but .* a context of 640"),
        ({"prompt_ids": [1] * 638}, "640 tokens, is full"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": float("nan")}, "top_p"),
        ({"inputs": {"x": [1]}}, "has no encoder"),
    ],
)
def test_bad_requests(session, arguments, message):
    with pytest.raises(modelc.Error, match=message):
        list(session.generate(**{"prompt_ids": PROMPT, **arguments}))
    assert list(session.generate(PROMPT, 3)) == lm.greedy(lm.decoder(), PROMPT, 3)


def test_a_text_cannot_go_on_after_the_caches_have_changed(session):
    first, second = session.generate(PROMPT), session.generate(PROMPT)
    with pytest.raises(modelc.Error, match="a later call"):
        next(first)
    session.reset_state()
    with pytest.raises(modelc.Error, match="used for something else"):
        next(second)


def test_folders_and_files_that_cannot_generate(folder, tmp_path):
    with pytest.raises(modelc.Error, match="cannot generate tokens"):
        modelc.Session(modelc.compile(lm.encoder())).generate([1])
    with pytest.raises(modelc.CompileError, match="--context goes only with the folder"):
        modelc.compile(folder / "model.onnx", context=8)
    with pytest.raises(modelc.CompileError, match=r"no config\.json"):
        modelc.compile(tmp_path)
    broken = lm.save(tmp_path / "m", NO_END, model=lm.encoder())
    with pytest.raises(modelc.CompileError, match="-with-past"):
        modelc.compile(broken)
    (broken / "config.json").write_text("{")
    with pytest.raises(modelc.CompileError, match=r"config\.json: it is not valid JSON"):
        modelc.compile(broken)
    result = command("compile", folder, "-o", folder / "model.onnx")
    assert result.returncode == 1 and "a file that the command reads" in result.stderr


def test_the_sample_in_c(session, tmp_path):
    session.bundle.save(tmp_path / "m.mcb")
    program = [build_dir() / "bin" / "modelc-sample-generate", tmp_path / "m.mcb", "20"]
    printed = subprocess.check_output(program, input=" ".join(map(str, PROMPT)), text=True)
    assert list(map(int, printed.split())) == lm.greedy(lm.decoder(), PROMPT, 20)
