"""The adapter, inside tigramite's real searches."""

import pickle

import numpy as np
import pytest

from lightkern.integrations.tigramite import ConditionalIndependence

PCMCI = pytest.importorskip("tigramite.pcmci").PCMCI
DataFrame = pytest.importorskip("tigramite.data_processing").DataFrame

LINKS = {(0, 0, 1), (1, 1, 1), (2, 2, 1), (0, 1, 1), (1, 2, 2)}  # cause, effect and lag


@pytest.fixture(scope="module")
def series():
    data = np.random.default_rng(0).normal(size=(500, 3))
    for step in range(2, len(data)):
        data[step] += 0.5 * data[step - 1]
        data[step, 1] += np.abs(data[step - 1, 0]) - 0.9
        data[step, 2] += 1.5 * np.cos(1.5 * data[step - 2, 1])
    return data


def links(frame, test, **options):
    found = PCMCI(frame, test).run_pcmci(tau_min=1, tau_max=2, alpha_level=0.002, **options)
    return set(map(tuple, np.argwhere(found["graph"] == "-->").tolist()))


def test_pcmci_finds_links_that_partial_correlation_misses(series):
    from tigramite.independence_tests.parcorr import ParCorr

    assert links(DataFrame(series), ConditionalIndependence()) == LINKS
    assert links(DataFrame(series), ParCorr()) < LINKS


def test_pcmci_can_choose_its_own_level(series):
    assert links(DataFrame(series), ConditionalIndependence(), pc_alpha=None) == LINKS


def test_the_criterion_prefers_the_true_parents(series):
    test = ConditionalIndependence()
    test.set_dataframe(DataFrame(series))
    true = [(1, -1), (0, -1)]
    scores = [
        test.get_model_selection_criterion(1, each, 2) for each in (true, true[:1], [*true, (2, -1)], [])
    ]
    assert np.argmin(scores) == 0


def test_searches_for_links_within_a_step_find_one(series, capsys):
    from tigramite.lpcmci import LPCMCI

    data = np.column_stack([series[:, 0], series[:, 0] ** 2 + np.random.default_rng(1).normal(size=500)])
    plus = PCMCI(DataFrame(data), ConditionalIndependence(), verbosity=2).run_pcmciplus(tau_max=1)
    assert plus["graph"][0, 1].tolist() == ["-->", ""]
    assert "lightkern" in capsys.readouterr().out
    latent = LPCMCI(DataFrame(data), ConditionalIndependence()).run_lpcmci(tau_max=1, pc_alpha=0.01)
    assert latent["graph"][0, 1, 0].endswith(">")


def test_flagged_gaps_masks_and_several_series_are_honoured(series):
    is_spoiled = np.arange(500)[:, None] % 100 < [8, 8, 8]
    spoiled = np.where(is_spoiled, 999.0, series)
    assert links(DataFrame(spoiled, missing_flag=999.0), ConditionalIndependence()) == LINKS
    assert links(DataFrame(spoiled, mask=is_spoiled), ConditionalIndependence(mask_type="xyz")) == LINKS
    halves = DataFrame(series.reshape(2, 250, 3), analysis_mode="multiple")
    assert links(halves, ConditionalIndependence()) == LINKS


def test_kept_answers_follow_the_data_and_survive_a_pickle(series):
    test, question = ConditionalIndependence(), ([(0, -1)], [(1, 0)], [(1, -1)], 2)
    test.set_dataframe(DataFrame(series))
    size, pvalue, is_dependent = test.run_test(*question, alpha_or_thres=0.01)
    assert (0.2 < size < 1, pvalue < 1e-6, is_dependent) == (True, True, True)
    opened = pickle.loads(pickle.dumps(test))
    assert opened.run_test(*question) == (size, pvalue)
    opened.set_dataframe(DataFrame(np.random.default_rng(2).normal(size=(500, 3))))
    assert opened.run_test(*question)[1] > 0.01


def test_mistakes_are_named(series):
    for option in {"serial": True}, {"method": "kci"}, {"mask_type": "w"}:
        with pytest.raises(ValueError, match=next(iter(option))):
            ConditionalIndependence(**option)
    with pytest.raises(ValueError, match="set_dataframe"):
        ConditionalIndependence().run_test([(0, -1)], [(1, 0)])
    with pytest.raises(ValueError, match="no mask"):
        PCMCI(DataFrame(series), ConditionalIndependence(mask_type="y"))
