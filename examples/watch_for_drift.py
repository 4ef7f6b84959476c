"""Watch daily batches for drift from one fixed reference.

Real days always differ a little, and with thousands of rows a p-value notices. So the alarm is set
on the size of the difference, the squared MMD, from days that are known to have been good.
"""

import numpy as np
import pandas as pd

import lightkern as lk

rng = np.random.default_rng(0)


def simulate_day(price_factor: float = 1.0, app_share: float = 0.3) -> pd.DataFrame:
    n_orders = 3000
    mood = rng.normal(0, 0.04)  # the harmless variation between days
    return pd.DataFrame(
        {
            "price": price_factor * rng.lognormal(3 + mood, 0.5, n_orders),
            "items": 1 + rng.poisson(2 + mood, n_orders),
            "channel": np.where(rng.random(n_orders) < app_share, "app", "web"),
        }
    )


history = pd.concat([simulate_day() for _ in range(14)])
reference = lk.MMDAccumulator.from_sample(history).update(x=history)


def compare(day: pd.DataFrame) -> lk.KernelTestResult:
    return reference.empty_like().merge(reference).update(y=day).test()


# One more good day exceeds the largest of 59 with probability 1/60, if its batch is of like size.
good_days = [compare(simulate_day()) for _ in range(59)]
threshold = max(result.statistic for result in good_days)
print(f"p < 0.05 would have raised an alarm on {sum(day.pvalue < 0.05 for day in good_days)} of 59 good days")
print(f"threshold on squared MMD: {threshold:.5f}\n")

for name, day in {
    "an ordinary day": simulate_day(),
    "another": simulate_day(),
    "prices up by a fifth": simulate_day(price_factor=1.2),
    "the app is down": simulate_day(app_share=0.0),
}.items():
    statistic, pvalue = compare(day)
    print(f"{name:22} {statistic:.5f}  p = {pvalue:<9.2g} {'DRIFT' if statistic > threshold else 'ok'}")
