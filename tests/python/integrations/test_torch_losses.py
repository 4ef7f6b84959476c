import itertools

import pytest

torch = pytest.importorskip("torch")

from lightkern.integrations.torch import hsic_loss, mmd_loss  # noqa: E402

LOSSES = pytest.mark.parametrize("loss", [hsic_loss, mmd_loss])


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def kernel(x, y, gamma):
    return torch.exp(-gamma * torch.cdist(x, y) ** 2)


def test_hsic_averages_to_the_exact_u_statistic():
    a = normal(7, 2)
    b = a[:, :1] + 0.1 * normal(7, 1, seed=1)
    ka, kb = kernel(a, a, 0.3), kernel(b, b, 0.8)
    i, j, q, r = torch.tensor(list(itertools.permutations(range(7), 4))).T
    exact = (ka[i, j] * (kb[i, j] + kb[q, r] - 2 * kb[i, q])).mean()
    draws = torch.stack([hsic_loss(a, b, gamma=(0.3, 0.8), random_state=seed) for seed in range(200)])
    assert float(draws.mean()) == pytest.approx(float(exact), rel=0.03)


def test_mmd_averages_to_the_exact_u_statistic():
    a, b = normal(6, 2), normal(9, 2, seed=1) + 1.5
    within = [(kernel(x, x, 0.3).sum() - len(x)) / (len(x) * (len(x) - 1)) for x in (a, b)]
    draws = torch.stack([mmd_loss(a, b, gamma=0.3, random_state=seed) for seed in range(200)])
    exact = sum(within) - 2 * kernel(a, b, 0.3).mean()
    assert float(draws.mean()) == pytest.approx(float(exact), rel=0.03)


@LOSSES
def test_the_mean_is_zero_under_the_null_even_in_tiny_batches(loss):
    draws = torch.stack([loss(a, b, n_components=32) for a, b in normal(600, 2, 5, 2)])
    assert draws.mean().abs() < 3 * draws.std() / 600**0.5


@LOSSES
@pytest.mark.parametrize("gamma", ["scale", 0.5])
def test_gradients_equal_finite_differences(loss, gamma):
    a, b = normal(6, 2).requires_grad_(), normal(6, 2, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(lambda a, b: loss(a, b, gamma=gamma, n_components=16), (a, b))


@LOSSES
def test_units_and_precision_change_nothing(loss):
    a = normal(100, 3)
    expected = float(loss(a, a**2))
    assert float(loss(1e-6 * a + 5, 1e-6 * a**2 + 5)) == pytest.approx(expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert float(loss(a.float(), a.float() ** 2)) == pytest.approx(expected, rel=1e-4)
    tiny = (1e-25 * a).float().requires_grad_()
    assert loss(tiny, 2 * tiny).item() == pytest.approx(float(loss(a, 2 * a)), rel=1e-3)
    assert torch.autograd.grad(loss(tiny, 2 * tiny), tiny)[0].isfinite().all()
    assert loss(a.half(), a > 0).dtype == torch.float32


@LOSSES
@pytest.mark.parametrize("seed", [0, None])
def test_no_value_leaves_the_device_and_no_matrix_is_square(loss, seed):
    a = torch.empty(10**9, 2, 2, device="meta")
    result = loss(a, a, random_state=seed)
    assert (result.device.type, result.shape) == ("meta", ())


@LOSSES
def test_constant_features_give_zero_and_a_finite_gradient(loss):
    a = torch.ones(8, 2, requires_grad=True)
    value = loss(a, torch.ones(8, 2))
    value.backward()
    assert abs(value.item()) < 1e-9
    assert a.grad.isfinite().all()


@LOSSES
def test_without_a_seed_each_call_draws_new_frequencies(loss):
    a = normal(20, 2)
    assert loss(a, a**2) == loss(a, a**2)
    assert loss(a, a**2, random_state=None) != loss(a, a**2, random_state=None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: hsic_loss(x[:3], x[:3]), "at least 4 samples"),
        (lambda x: mmd_loss(x, x[:1]), "b needs at least 2"),
        (lambda x: hsic_loss(x, x[:5]), "paired"),
        (lambda x: mmd_loss(x, x[:, 0]), "same columns"),
        (lambda x: mmd_loss(x, x.numpy()), "must be a tensor"),
        (lambda x: mmd_loss(x, x.to("meta")), "move one"),
        (lambda x: hsic_loss(x, x * 1j), "real"),
        (lambda x: hsic_loss(x, x, n_components=3), "even"),
        (lambda x: hsic_loss(x, x, gamma="median"), "'scale'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(normal(8, 2))
