"""Time supervox beside its peers, on the same real speech in the same run.

    uv run python tests/benchmarks/run.py --speech ../shared/speech/dev --json FILE [--only KEY]...

Writes {key: our speed / the best peer's}, with raw times under `seconds`. A peer that cannot run
is reported, and its key left out. `job` (a quarter of an hour), `sizes`, `normalised`, `wiener` and
`large_evaluation` run only when named.
"""

import argparse
import json
import os
import sys
from pathlib import Path

USER_ENVIRONMENT = dict(os.environ)
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
for preset in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # let OpenBLAS choose its own kernel, for everyone
    os.environ.pop(preset, None)


def main():
    import kernels
    import limits
    import scoring
    import subspaces
    from job import whole_job
    from peers import PeerUnavailableError
    from sizes import sizes
    from timing import ratio
    from workloads import Workloads

    benchmarks = kernels.BENCHMARKS | scoring.BENCHMARKS | subspaces.BENCHMARKS
    measurements = limits.MEASUREMENTS | {"sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, required=True, help="a catalog of real speech")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--only", action="append", choices=[*benchmarks, "job", *measurements], metavar="KEY")
    options = parser.parse_args()

    workloads, results = Workloads(options.speech), {"seconds": {}}
    for key in options.only or benchmarks:
        if key in measurements:
            results[f"{key}_details"] = measurements[key](workloads, USER_ENVIRONMENT)
            print(key, json.dumps(results[f"{key}_details"]), flush=True)
            continue
        try:
            if key == "job":
                seconds, results["job_details"] = whole_job(options.speech, USER_ENVIRONMENT)
                print(json.dumps(results["job_details"]))
            else:
                seconds = benchmarks[key](workloads)
        except PeerUnavailableError as error:
            print(f"{key}: left out, since {error}", file=sys.stderr)
            continue
        results["seconds"][key] = seconds
        results[key] = ratio(seconds)
        times = ", ".join(f"{who} {time:.3f} s" for who, time in seconds.items())
        print(f"{key:12}{results[key]:7.2f}x  {times}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
