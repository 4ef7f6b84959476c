"""HSIC on 100 million rows, with two worker processes that may use 1 GB each."""

import argparse
import resource
import time

import dask.array as da
from distributed import Client, LocalCluster

import harness
from lightkern.integrations import dask


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts kilobytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    n_rows = parser.parse_args().rows
    x, noise = (
        da.random.default_rng(seed).standard_normal((n_rows, 3), chunks=(1_000_000, 3), dtype="float32")
        for seed in (0, 1)
    )
    y = noise + 0.002 * x**2
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, memory_limit="1GB", host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        result = dask.hsic_test(x, y, n_components=32)
        seconds = time.perf_counter() - start
        peak = max(client.run(peak_megabytes).values())
    print(
        f"{result.n_samples:,} rows, {(x.nbytes + y.nbytes) / 1e9:.1f} GB, {result.n_components} features: "
        f"{seconds:.1f} s, at most {peak:.0f} MB a worker, p = {result.pvalue:.2g}"
    )
    harness.save("dask_hsic", {"rows": n_rows, "seconds": seconds, "peak_megabytes": peak})


if __name__ == "__main__":
    main()
