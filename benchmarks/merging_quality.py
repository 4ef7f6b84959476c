"""What merging costs in perplexity at equal tokens: Dask workers, or threads, against one trainer.

python benchmarks/merging_quality.py [one 4-workers 8-workers 32-threads]

The result does not depend on the number of cores, so there may be more workers or threads than cores.
"""

import sys

import distributed

import lightkern as lk
from harness import save
from lightkern.integrations import dask
from small_ruslit import epochs_of, new_model, texts

SIDES = ("one", "4-workers", "8-workers", "32-threads")


def train(side: str) -> lk.LightRNN:
    count, _, kind = side.replace("one", "1-threads").partition("-")
    if kind == "threads":
        return new_model(n_threads=int(count)).fit(*texts())
    # Workers in this process train just as those in others do, and cost less to start.
    with distributed.Client(
        processes=False, n_workers=int(count), threads_per_worker=1, dashboard_address=None
    ):
        return dask.fit_language_model(new_model(), *texts())


if __name__ == "__main__":
    for side in sys.argv[1:] or SIDES:
        model = train(side)
        epochs = epochs_of(model)
        row = {
            "side": side,
            "replicas": epochs[-1].get("replicas", 1),
            "parameters": model.n_parameters_,
            "steps": epochs[-1]["step"],
            "valid_perplexity_by_epoch": [round(entry["valid_perplexity"], 2) for entry in epochs],
        }
        print(row, flush=True)
        save("merging_quality", row)
