"""Held-out sentences, spoken by Piper, mixed with noise and heard by wav2vec2. For speech.py.

It needs `pip install piper-tts transformers torch`, and fetches both models from Hugging Face.
What wav2vec2 heard is kept in build/results, so only the first run is slow.
"""

import functools
import gzip
import hashlib
import inspect
import json
import random
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import resample_poly

from harness import RESULTS, data_path

RECOGNISER = "facebook/wav2vec2-base-960h"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLES_A_SECOND = 16_000
SIGNAL_TO_NOISE_DB = 5
FEWEST_WORDS, MOST_WORDS = 5, 18
SIZES = {
    ("ptb", "valid"): 60,
    ("wikitext-2", "valid"): 15,
    ("ptb", "test"): 260,
    ("wikitext-2", "test"): 40,
}

Logits = NDArray[np.float32]


def sentences(corpus: str, split: str) -> list[str]:
    """Those that are written as they are spoken: with no numeral, split contraction or `<unk>`."""
    if corpus == "ptb":
        lines = data_path(f"ptb/ptb.{split}.txt").read_text(encoding="utf-8").splitlines()
    else:
        text = gzip.decompress(data_path(f"{corpus}/{split}.txt.gz").read_bytes()).decode()
        lines = re.split(r" \. |\n", text.replace(" , ", " ").lower())
    speakable = {line.strip() for line in lines if re.fullmatch("[a-z ]+", line)}
    chosen = sorted(line for line in speakable if FEWEST_WORDS <= len(line.split()) <= MOST_WORDS)
    random.Random(0).shuffle(chosen)
    return chosen[: SIZES[corpus, split]]


def labels() -> list[str]:
    """wav2vec2's own, in upper case."""
    from huggingface_hub import hf_hub_download

    numbers = json.loads(Path(hf_hub_download(RECOGNISER, "vocab.json")).read_text(encoding="utf-8"))
    return sorted(numbers, key=numbers.get)


@functools.cache
def models() -> tuple[Any, Any]:
    import onnxruntime
    import piper
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import Wav2Vec2ForCTC

    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights, settings = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    config = piper.PiperConfig.from_dict(json.loads(Path(settings).read_text(encoding="utf-8")))
    voice = piper.PiperVoice(session=onnxruntime.InferenceSession(weights, options), config=config)
    return voice, Wav2Vec2ForCTC.from_pretrained(RECOGNISER).eval()


def hear(sentence: str) -> Logits:
    import piper
    import torch

    voice, recogniser = models()
    without_chance = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    chunks = [chunk.audio_float_array for chunk in voice.synthesize(f"{sentence}.", without_chance)]
    sound = resample_poly(np.concatenate(chunks), SAMPLES_A_SECOND, voice.config.sample_rate)
    noise = np.random.default_rng(zlib.crc32(sentence.encode())).standard_normal(len(sound))
    sound = sound + noise * sound.std() * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    with torch.inference_mode():
        samples = torch.tensor((sound - sound.mean()) / sound.std(), dtype=torch.float32)
        return np.asarray(recogniser(samples[None]).logits[0])


def recordings(corpus: str, split: str) -> list[tuple[str, Logits]]:
    """Each sentence, and what was heard."""
    recipe = repr([inspect.getsource(hear), RECOGNISER, VOICE, SIGNAL_TO_NOISE_DB])
    folder = RESULTS / f"heard-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    result = []
    for sentence in sentences(corpus, split):
        path = folder / f"{hashlib.sha256(sentence.encode()).hexdigest()[:16]}.npy"
        if not path.exists():
            np.save(folder / "draft.npy", hear(sentence))
            (folder / "draft.npy").replace(path)
        result.append((sentence, np.load(path)))
    return result


if __name__ == "__main__":
    for key in SIZES:
        print(*key, len(recordings(*key)), flush=True)
