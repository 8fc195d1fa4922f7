"""The sweep example, on two worker processes on this computer."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "sweep_dask.py"


def test_two_workers_give_the_scores_of_one_process(capsys):
    pytest.importorskip("sklearn")
    distributed = pytest.importorskip("distributed")
    example = runpy.run_path(str(EXAMPLE))
    with example["local_cluster"]() as cluster, distributed.Client(cluster) as client:
        status_pages = [cluster.scheduler.http_server.address]
        status_pages += client.run(lambda dask_worker: dask_worker.http_server.address).values()
        assert set(status_pages) == {"127.0.0.1"}
        assert all(address.startswith("tcp://127.0.0.1:") for address in client.nthreads())
        search = example["report"](cluster)
        processes = client.run(os.getpid).values()
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert len(set(processes) - {os.getpid()}) == 2
    assert all(tasks)

    scores = search.cv_results_["mean_test_score"]
    np.testing.assert_allclose(
        scores, example["sweep"]().cv_results_["mean_test_score"], atol=0.003
    )
    assert search.best_params_["model_kwargs__width"] == 25
    assert search.best_params_["model_kwargs__lam"] < 100
    assert search.best_score_ > 0.85
    assert capsys.readouterr().out.count("<- best") == 1
