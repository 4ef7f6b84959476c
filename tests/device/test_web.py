"""The JavaScript module in Chromium and in Node, and the page as a person uses it."""

import gzip
import json
import math
import subprocess

import numpy as np
import pytest
from selenium.webdriver import Keys

import lightkern as lk
from device_runners import (
    BUILD,
    TOLERANCES,
    WEB,
    chromium,
    run_in_page,
    scores_in_page,
    served,
    wait_for_text,
)


@pytest.fixture(scope="module")
def address():
    with served(WEB) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium(width=320) as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    """The page, newly opened. Whatever a test does, it must log no error and reach no other address."""
    browser.get(address)
    wait_for_text(browser, "model", "model.lk")
    yield browser
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [
        each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
    ]
    assert f"{address}lightkern.wasm" in requests
    assert [url for url in requests if not url.startswith((address, "data:"))] == []


def choose(page, path):
    page.find_element("id", "file").send_keys(str(path))
    wait_for_text(page, "model", path.name)


def texts(page, selector):
    return [element.text for element in page.find_elements("css selector", selector)]


def test_the_module_is_small():
    if "/usr/share/emscripten/" in (BUILD / "webassembly/CMakeCache.txt").read_text():
        pytest.skip("the limit is for emscripten 4; Debian's 3.1.6 makes a larger module")
    assert len(gzip.compress((WEB / "lightkern.wasm").read_bytes())) <= 150_000


def test_the_simd_kernels_give_the_scalar_kernels_bits():
    command = ["node", BUILD / "webassembly/test_int8_kernels.js", "--success", "--no-colors"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "logged: wasm" in report
    assert "Status: SUCCESS" in report


@pytest.mark.parametrize("precision", TOLERANCES)
def test_scores_are_pythons(page, model_file, precision, lines):
    expected = lk.LightRNN.load(model_file, precision=precision).score_batch(lines)
    scores = scores_in_page(page, model_file, precision, lines)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=TOLERANCES[precision])


def test_a_nul_and_half_a_surrogate_pair_read_as_in_python(page, model_file):
    lines = ["the \0cat sat", "\0", "\0a\0\0 é\0é", "the c\ud83d", "\udc00 😀 \ud7ff\ud800\0"]
    # The driver cannot carry these characters, so they travel as JSON's escapes.
    body = """
        const model = await openModel(bytes, { precision: "float32" });
        return JSON.stringify(JSON.parse(values[0]).map((line) => [
            model.score(line), model.scoreWords(line, { eos: false }).map(({ word }) => word),
            model.unfinishedWord(`${line} ca`),
        ]));
    """
    answers = json.loads(run_in_page(page, body, model_file, json.dumps(lines)))
    model = lk.LightRNN.load(model_file)
    for line, (score, words, unfinished) in zip(lines, answers, strict=True):
        assert score == pytest.approx(model.score(line), abs=1e-3)
        assert unfinished == ("" if model.tokenizer == "char" else "ca")
        if model.tokenizer == "whitespace":
            assert words == line.split()


def test_the_other_methods_answer_as_pythons_do(page, model_files):
    body = """
        const model = await openModel(new Blob([bytes]));
        return [model.precision, model.vocabularySize, model.knows("CAT"), model.knows("zebra"),
                model.unfinishedWord("😀 (Émi"), model.generate("The cat", { temperature: 0 }),
                model.score("the zebra", { bos: false, eos: false }), model.suggest("The cat s", 2)];
    """
    *facts, score, suggestions = run_in_page(page, body, model_files["punctuation"])
    model = lk.LightRNN.load(model_files["punctuation"], precision="int8")
    assert facts == [
        "int8",
        len(model.vocabulary_),
        True,
        False,
        "Émi",
        model.generate("The cat", temperature=0),
    ]
    assert score == pytest.approx(model.score("the zebra", False, False), abs=1e-3)
    expected = model.predict_next("The cat", 2, starts_with="s")
    assert suggestions == [{"word": word, "probability": pytest.approx(p, abs=1e-3)} for word, p in expected]


def test_a_memory_answers_as_pythons_does_and_shares_its_file(page, model_file, lines, tmp_path):
    model = lk.LightRNN.load(model_file)
    memory = lk.Memory(model, max_words=700)
    memory.learn([*lines, "The cat saw Zoryana"])
    memory.save(tmp_path / "python.memory")
    body = """
        const model = await openModel(bytes, { precision: "float32" });
        const memory = model.openMemory(Uint8Array.from(values[0]));
        memory.learn("A dog saw", { eos: false });
        const facts = [memory.forget("dog"), memory.has("Zoryana"), memory.has("dog"), memory.size];
        const matching = { memory, maxTypos: 1, ignoreCase: true };
        const typed = model.separator ? "The cat saw zroy" : "The cat";
        return [facts, values[1].map((line) => model.score(line, { memory })), model.score("The cat"),
                model.suggest(typed, 3, matching), [...memory.toBytes()]];
    """
    given = list((tmp_path / "python.memory").read_bytes())
    facts, scores, alone, suggestions, file = run_in_page(page, body, model_file, given, lines)

    memory.learn("A dog saw", eos=False)
    assert facts == [memory.forget("dog"), "Zoryana" in memory, "dog" in memory, len(memory)]
    np.testing.assert_allclose(scores, model.score_batch(lines, memory=memory), rtol=0, atol=1e-3)
    assert alone == pytest.approx(model.score("The cat"), abs=1e-3)
    prefix, letters = ("The cat", "") if model.tokenizer == "char" else ("The cat saw", "zroy")
    expected = model.predict_next(
        prefix, 3, starts_with=letters, memory=memory, max_typos=1, ignore_case=True
    )
    assert expected
    assert suggestions == [{"word": word, "probability": pytest.approx(p, rel=1e-3)} for word, p in expected]
    memory.save(tmp_path / "python.memory")
    assert bytes(file) == (tmp_path / "python.memory").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("openModel(bytes.subarray(0, -1))", "cut short"),
        ("openModel(new Uint8Array())", "not a lightkern model"),
        ("openModel('model.lk')", "fetch it first"),
        ("openModel(new Response('', { status: 404 }))", "404"),
        ("openModel(bytes, { precision: 'int4' })", "int4"),
        ("model.score(['a'])", "expected a string"),
        ("model.suggest('a', 0.5)", "whole number"),
        ("model.generate('', { temperature: -1 })", "temperature"),
        ("model.suggest('a', 3, { maxTypos: 3 })", "0, 1 or 2"),
        ("model.openMemory(bytes)", "not a memory"),
        ("model.newMemory({ maxWords: 1e12 })", "at most"),
        ("model.score('a', { memory: (await openModel(bytes)).newMemory() })", "from this model"),
    ],
)
def test_a_bad_call_says_why_and_leaves_the_model_working(page, model_files, call, message):
    body = f"""
        const model = await openModel(bytes);
        try {{ await {call}; }}
        catch (error) {{ return [error.message, model.suggest("The cat sat ")[0].word]; }}
    """
    said, suggested = run_in_page(page, body, model_files["whitespace"])
    assert message in said
    assert suggested == "on"


def test_node_opens_the_module(model_files):
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ openModel }} from "{(WEB / "lightkern.js").as_uri()}";
        const model = await openModel(readFileSync(process.argv[1]));
        console.log(model.score("The cat sat. ".repeat(300)) < 0 && model.score("The cat sat"));
    """
    command = ["node", "--input-type=module", "--eval", script, model_files["whitespace"]]
    score = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert score == pytest.approx(lk.LightRNN.load(model_files["whitespace"]).score("The cat sat"), abs=1e-3)


def test_typing_shows_three_suggestions_and_each_words_surprise(page):
    model = lk.LightRNN.load(WEB / "model.lk", precision="int8")
    page.find_element("id", "text").send_keys("Ifx", Keys.BACKSPACE, " the zebra is ")
    memory = lk.Memory(model)
    memory.learn("If the zebra is", eos=False)
    expected = model.predict_next("If the zebra is", 3, memory=memory)
    assert texts(page, "#suggestions bdi") == [word for word, _ in expected]
    assert texts(page, "#suggestions small") == [f"{probability:.1%}" for _, probability in expected]
    assert texts(page, ".word bdi") == ["if", "the", "zebra", "is"]
    assert texts(page, ".unknown bdi") == ["zebra"]
    bits = [-score * math.log2(10) for score, _, _ in model.full_scores("If the zebra is", eos=False)]
    assert list(map(float, texts(page, ".word small"))) == pytest.approx(bits, abs=0.06)


def test_the_page_learns_a_name_forgives_a_typo_and_forgets(page):
    text = page.find_element("id", "text")
    text.send_keys("Call Zory")
    assert "zoryana" not in texts(page, "#suggestions bdi")
    text.send_keys("ana now", Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, "Call Zro")
    assert "zoryana" in texts(page, "#suggestions bdi")
    page.find_element("css selector", "button[value=zoryana]").click()
    assert text.get_property("value") == "Call Zoryana "
    assert texts(page, "#learned") == ["Words and line ends held: 5"]
    page.find_element("id", "forget").click()
    text.send_keys("Zory")
    assert "zoryana" not in texts(page, "#suggestions bdi")


def test_the_page_does_not_learn_an_input_methods_drafts(page):
    page.find_element("id", "text").click()
    for draft in ("ni", "ni h", "ni hao"):
        cursor = {"selectionStart": len(draft), "selectionEnd": len(draft)}
        page.execute_cdp_cmd("Input.imeSetComposition", {"text": draft, **cursor})
    assert texts(page, "#learned") == ["Nothing is learned yet."]
    page.execute_cdp_cmd("Input.insertText", {"text": "你好 "})
    assert texts(page, "#learned") == ["Words and line ends held: 1"]


def test_a_suggestion_completes_the_word_at_the_cursor(page, model_files):
    choose(page, model_files["punctuation"])
    text = page.find_element("id", "text")
    text.send_keys("A dog\nTh")
    page.find_element("css selector", "button").click()
    text.send_keys("cat sat the", *[Keys.LEFT] * 3)
    page.find_element("css selector", "button[value=on]").click()
    assert text.get_property("value") == "A dog\nThe cat sat on the"
    text.send_keys(Keys.CONTROL, "a", Keys.NULL, "dog")
    assert texts(page, ".word bdi") == ["dog"]


def test_a_chosen_full_stop_closes_up_to_its_word(page, model_files):
    choose(page, model_files["punctuation"])
    text = page.find_element("id", "text")
    text.send_keys("The cat sat on the mat ")
    page.find_element("css selector", "button[value='.']").click()
    assert text.get_property("value") == "The cat sat on the mat. "


def test_a_dropped_file_is_opened_and_a_bad_one_refused(page, model_files):
    drop = """
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes.subarray(values[1])], values[0]));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    """
    run_in_page(page, drop, model_files["whitespace"], "mine.lk", 0)
    wait_for_text(page, "model", "mine.lk")
    run_in_page(page, drop, model_files["whitespace"], "<b>broken.lk", 1)
    wait_for_text(page, "problem", "<b>broken.lk was not opened")
    page.find_element("id", "text").send_keys("The cat sat ")
    assert texts(page, "#suggestions bdi")[0] == "on"


def test_words_stay_text_and_fit_a_narrow_phone(page, model_files, markup):
    choose(page, model_files["whitespace"])
    page.find_element("id", "text").send_keys(f"{markup} {'w' * 70}\ndanger ")
    assert texts(page, "#suggestions bdi")[0] == texts(page, ".word bdi")[0] == markup
    assert page.find_elements("css selector", "img") == []
    assert page.execute_script("return document.documentElement.scrollWidth") == 320
