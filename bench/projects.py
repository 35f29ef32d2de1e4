"""Explains faults whose public report or fix shows where they lay, and checks whom each names.

The reports are those of docs/found-faults.md. The files stay under build/projects.
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
#: For each repository, the faults that lay in it. Model-labelled, from the reports.
FAULTS = {
    "pytorch/pytorch": [
        "inductor_col2im_permuted",
        "inductor_argmax_transposed",
        "inductor_shift_in_place",
        "inductor_mul_zero",
        "inductor_avg_pool_gradient",
    ],
    "microsoft/onnxruntime": ["onnx_sum_long", "onnx_amax_nan", "onnx_max_pool_nan"],
    "microsoft/onnxscript": ["onnx_scatter_mean"],
    "pytorch/executorch": ["executorch_gelu_tanh", "executorch_pool_backward"],
    "openvinotoolkit/openvino": [
        "openvino_round_decimals",
        "openvino_cdist_fraction",
        "openvino_int32_as_float",
        "openvino_relu_nan",
        "openvino_exp_nan",
        "openvino_sort_nan",
    ],
    "apple/coremltools": ["coreml_sub_alpha", "coreml_gelu_tanh", "coreml_atan2_zero"],
}


def judge(fault: str, repository: str) -> str:
    runtime = fault.partition("_")[0]
    backend = "coreml_converter_fp32" if runtime == "coreml" else f"{runtime}_cpu_fp32"
    folder = ROOT / "build" / "projects" / fault
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [str(Path(sys.executable).with_name("opcliff")), "explain", "found-faults"]
    command += ["--case", fault, "--backend", backend, "--jobs", "1"]
    with (folder / "log.txt").open("w") as log:
        subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False)
    findings = [json.loads(path.read_text()) for path in folder.glob("findings/*/finding.json")]
    project = findings[0]["project"] if findings else None
    if project is None:
        outcome = "unnamed" if findings else "not shown"
    else:
        outcome = "right" if f"/{repository}/" in project["tracker"] else "wrong"
    print(f"{outcome:10}{fault:30}{project['name'] if project else ''}", flush=True)
    return outcome


def main() -> None:
    owners = {fault: repository for repository, faults in FAULTS.items() for fault in faults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=owners, default=list(owners))
    parser.add_argument("--jobs", type=int, default=2)
    flags = parser.parse_args()
    with ThreadPoolExecutor(flags.jobs) as pool:
        outcomes = list(pool.map(lambda fault: judge(fault, owners[fault]), flags.faults))
    print(f"{outcomes.count('right')} of {len(outcomes)} right, {outcomes.count('wrong')} wrong")
    sys.exit(1 if "wrong" in outcomes else 0)


if __name__ == "__main__":
    main()
