"""Damaged models and checkpoints, most with a true checksum, and the use of any that load."""

import copy
import hashlib
import json
import re

import numpy as np
import safetensors.numpy
from mutations import mutate_array, mutate_bytes, mutate_number, mutate_tree
from verdicts import run_command, unless_refused

import lightkern as lk

TEXT = ["the cat sat on the mat", "a café is open", "the dog ran to a log", "猫 sat"] * 3
RUN = {"hidden_size": 4, "epochs": 4, "allocation": "random", "reallocations": 1, "n_threads": 1}
SHAPES = [
    {"dedicated_words": 0, "tied": False, "word_bias": False},
    {"dedicated_words": 3, "embedding_size": 3, "num_layers": 2, "word_bias": True, "tokenizer": "char"},
    {"dedicated_words": 100, "tokenizer": "punctuation", "lowercase": True, "split_sentences": True},
]
ODD_WORDS = [b"", b" ", b"a b", b"\n", b"<s>", b"</s>", b"<unk>", b"the", b"\xff", b"\xed\xa0\x80", b"a\0b"]
BLANK = b"0" * 64


class Target:
    def __init__(self, folder):
        self.path, self.copy, self.text = folder / "case", folder / "copy", folder / "text"
        self.text.write_text("\n".join(TEXT[:4]), encoding="utf-8")
        self.originals = []
        for shape in SHAPES:
            self.path.unlink(missing_ok=True)
            model = lk.LightRNN(**RUN, **shape).fit(TEXT, TEXT[:2], checkpoint=self.path, max_steps=1)
            self._keep_original({"resume": shape})
            for quantize in (None, "int8"):
                model.save(self.path, quantize=quantize)
                self._keep_original({})

    def _keep_original(self, options):
        with safetensors.safe_open(self.path, "np") as file:
            metadata = file.metadata()["lightkern"]
        # The clock must not change a case.
        envelope = json.loads(re.sub(r'"seconds": [-+.e\d]+', '"seconds": 0.5', metadata))
        envelope["sha256"] = BLANK.decode()
        tensors = dict(sorted(safetensors.numpy.load_file(self.path).items()))
        assert self.use(_seal(_pack(tensors, envelope)), options)
        self.originals.append((tensors, envelope, options))

    def make(self, rng):
        tensors, envelope, options = copy.deepcopy(rng.choice(self.originals))
        layer = rng.choices(["tensors", "words", "settings", "header", "bytes"], [8, 2, 8, 2, 2])[0]
        for _ in range(rng.choice([1, 1, 1, 2, 4])):
            if layer == "tensors":
                _mutate_tensors(rng, tensors)
            elif layer == "words" and "vocabulary" in tensors:
                words = tensors["vocabulary"].tobytes().split(b"\0")
                words[rng.randrange(len(words))] = rng.choice([*ODD_WORDS, b"x" * 100_000])
                tensors["vocabulary"] = np.frombuffer(b"\0".join(words), np.uint8)
            elif layer in ("settings", "words"):
                # A checkpoint's other settings are only compared with the caller's.
                state = envelope.get("content") if options and rng.random() < 0.8 else None
                mutate_tree(rng, state.get("state") if isinstance(state, dict) else envelope)
        data = _pack(tensors, envelope)
        if layer == "header":
            data = _mutate_header(rng, data)
        elif layer == "bytes":
            data = mutate_bytes(rng, data)
        return _seal(data) if rng.random() < 0.97 else data, options

    def use(self, data, options):
        self.path.write_bytes(data)
        if options:
            fresh = lk.LightRNN(**RUN, **options["resume"])
            model = unless_refused(fresh.fit, TEXT, TEXT[:2], checkpoint=self.path, resume=True, max_steps=6)
            if model is not None:
                model.save(self.path)
        else:
            model = unless_refused(lk.LightRNN.load, self.path, n_threads=1)
        if model is not None:
            self._use_model(model)
        return model is not None

    def _use_model(self, model):
        scores = [*model.score_batch([TEXT[0], "", "zebra"]), model.score(model.vocabulary_[-2:], False)]
        scores.append(model.advance(model.start_state(), model.vocabulary_[-1])[0])
        assert np.isfinite(scores).all(), scores
        assert model.evaluate(TEXT[:2]).perplexity > 0.99
        assert np.isfinite(model.next_word_log_probs("the")).all()
        assert all(0 <= probability < 1.01 for _, probability in model.predict_next("the", 3))
        for temperature in (0, 0.5, 1):
            model.generate(max_words=4, temperature=temperature, skip_unknown=True, random_state=0)
        assert np.isfinite(model.word_vectors(model.vocabulary_)).all()
        model.save(self.copy)
        assert lk.LightRNN.load(self.copy).score(TEXT[0]) == model.score(TEXT[0])
        model.save(self.copy, quantize="int8")
        assert np.isfinite(lk.LightRNN.load(self.copy).score(TEXT[0]))
        run_command("inspect", self.path)
        run_command("inspect", self.path, "--json")
        run_command("score", self.path, self.text, "--json", "--per-word")


def _mutate_tensors(rng, tensors):
    name, chance = rng.choice(list(tensors)), rng.random()
    if chance < 0.05:
        del tensors[name]
    elif chance < 0.1:
        tensors[rng.choice([f"{name}.scale", "extra", *tensors])] = tensors[name]
    elif chance < 0.2:  # Weights at the edge of what loads.
        for name, array in tensors.items():
            if array.dtype == np.float32 and not name.endswith(".scale") and rng.random() < 0.8:
                tensors[name] = np.where(array < 0, -1e6, 1e6).astype(np.float32)
    else:
        name = "table" if chance < 0.35 and "table" in tensors else name
        tensors[name] = mutate_array(rng, tensors[name])


def _mutate_header(rng, data):
    """Change safetensors' own record of the types, shapes and offsets."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    if rng.random() < 0.3:
        entry = header[rng.choice(sorted(header.keys() - {"__metadata__"}))]
        entry["dtype"] = rng.choice(["BF16", "F8_E4M3", "F4", "C64", "BOOL", "U32", "I32", "F32", "I8", "U8"])
    elif rng.random() < 0.7:
        mutate_tree(rng, header)
    text = json.dumps(header).encode()
    text = mutate_number(rng, text) if rng.random() < 0.3 else text
    return len(text).to_bytes(8, "little") + text + data[end:]


def _pack(tensors, envelope):
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    return safetensors.numpy.save(arrays, {"lightkern": json.dumps(envelope)})


def _seal(data):
    return data.replace(BLANK, hashlib.sha256(data).hexdigest().encode(), 1)
