"""Train a network to keep a sensitive attribute out of its features, and try to read it back."""

import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from lightkern.integrations.torch import hsic_loss

torch.manual_seed(0)
group = torch.randint(2, (3000,))
skill = torch.randn(3000)
# Every column is shifted by the group, so leaving it out of the inputs would hide nothing.
x = torch.stack([skill + group, skill - 2 * group, torch.randn(3000) + 2 * group], dim=1)
y = (skill + group + 0.3 * torch.randn(3000) > 0.5).float()  # the labels favour one group
train, test = slice(2000), slice(2000, None)

for weight in (0, 30):
    body = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.Tanh(), torch.nn.Linear(16, 4))
    head = torch.nn.Linear(4, 1)
    optimiser = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, total_iters=400)
    for batch in torch.randint(2000, (400, 256)):
        features = body(x[batch])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(head(features)[:, 0], y[batch])
        if weight:
            loss += weight * hsic_loss(features, group[batch], n_components=64, random_state=None)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    with torch.no_grad():
        features = body(x)
        accuracy = ((head(features[test])[:, 0] > 0) == y[test]).float().mean()
    print(f"weight {weight}: the task is {accuracy:.0%} right")
    learned, groups = features.numpy(), group.numpy()
    for probe in (LogisticRegression(), ExtraTreesClassifier(30, min_samples_leaf=5, random_state=0)):
        read_back = probe.fit(learned[train], groups[train]).score(learned[test], groups[test])
        print(f"  {type(probe).__name__} reads the group in {read_back:.0%} of rows")
