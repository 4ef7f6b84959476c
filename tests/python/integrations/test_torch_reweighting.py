import numpy as np
import pytest

from lightkern import OnlineDecorrelator

torch = pytest.importorskip("torch")
reweighted_loss = pytest.importorskip("lightkern.integrations.torch").reweighted_loss


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_loss_gets_its_samples_weight_and_features_get_no_gradient(dtype):
    torch.manual_seed(0)
    features = (torch.randn(64, 1, 1) + torch.randn(64, 2, 2)).to(dtype).requires_grad_()
    losses = torch.rand(64, 3, requires_grad=True)
    reweighted_loss(losses, features, OnlineDecorrelator()).backward()
    weights = OnlineDecorrelator().update(features.detach().double().reshape(64, 4).numpy())
    assert weights.std() > 0.3
    np.testing.assert_allclose(losses.grad[:, 0] * losses.numel(), weights, rtol=1e-5)
    assert features.grad is None


@pytest.mark.parametrize(
    ("losses", "message"),
    [(1.0, "reduction='none'"), ([1.0, 2.0], r"\(2,\) and \(3, 3\)"), ([1, 2, 3], "floating-point")],
)
def test_bad_losses(losses, message):
    with pytest.raises(ValueError, match=message):
        reweighted_loss(torch.tensor(losses), torch.eye(3), OnlineDecorrelator())
