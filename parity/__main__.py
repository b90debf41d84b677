"""Run the same models in Keras and in minidl, and write a report of how far they agree.

The exit status is 0 if every comparison is within its tolerance, and 1 otherwise.
"""

import argparse
import os
import platform
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import minidl
from minidl.support.terminal import say, shell_words
from minidl.workflow.commands.exits import clear_errors
from parity import machine, studies, verdict
from parity.studies import PLANS, Plan


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number above zero; got {text!r}")
    return int(text)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    ball, transfer = PLANS["ball"], PLANS["transfer"]
    parser = argparse.ArgumentParser("python -m parity", description=__doc__)
    add = parser.add_argument
    add("study", nargs="?", choices=[*PLANS, "all"], default="all", help="default: all")
    add("--data", type=Path, help="class folders or a YOLO export (default: drawn images)")
    add("--out", type=Path, default=Path("runs/parity"), help="default: %(default)s")
    add(
        "--seeds",
        type=count,
        help=f"runs of each library (default: ball {ball.seeds}, transfer {transfer.seeds})",
    )
    add(
        "--epochs",
        type=count,
        help=f"default: ball {ball.epochs[0]}, transfer {transfer.epochs[0]} in phase 1",
    )
    add("--fine-tune-epochs", type=count, help=f"of phase 2 (default: {transfer.epochs[1]})")
    add("--weights", type=Path, help="a local copy of EfficientNetB0's model.safetensors")
    add("--ball-class", default="ball", help="its name in a YOLO export (default: ball)")
    return parser.parse_args(arguments)


def plans_for(options: argparse.Namespace) -> dict[str, Plan]:
    """The chosen studies' plans, with the options in place of the defaults."""
    transfer_only = {"--fine-tune-epochs": options.fine_tune_epochs, "--weights": options.weights}
    of_networks = {"--epochs": options.epochs, "--seeds": options.seeds}
    idle = {"ball": transfer_only, "prototype": transfer_only | of_networks}.get(options.study, {})
    if given := [name for name, value in idle.items() if value]:
        raise ValueError(f"{given[0]} does not apply to the {options.study} study. Leave it out.")
    if options.weights and options.weights.suffix != ".safetensors":
        raise ValueError(f"--weights takes timm's model.safetensors; got {options.weights}.")
    wanted = options.epochs, options.fine_tune_epochs
    return {
        name: replace(
            plan,
            epochs=tuple(new or old for new, old in zip(wanted, plan.epochs, strict=False)),
            seeds=options.seeds or plan.seeds,
            pretrained=plan.pretrained and str(options.weights or plan.pretrained),
        )
        for name, plan in PLANS.items()
        if options.study in (name, "all")
    }


def main(arguments: Sequence[str]) -> int:
    options, started = parse(arguments), time.perf_counter()
    from parity import report  # after --help, since matplotlib takes a while to import

    plans, packages = plans_for(options), ["numpy", "numba", "scikit-learn"]
    if any(plan.epochs for plan in plans.values()):
        packages += ["keras", "tensorflow"]
        if not (find_spec("keras") and find_spec("tensorflow")):
            raise ImportError(
                'The comparison needs Keras: in the clone, pip install -e ".[keras]".'
            )
    report.claim(options.out)
    data = {
        name: studies.load(options.data, plan, options.ball_class) for name, plan in plans.items()
    }
    for plan in plans.values():
        if plan.pretrained:  # missing weights should not come to light after the other studies
            minidl.applications.EfficientNetB0(False, plan.pretrained)

    # For the processes to come. A GPU would round float32 more coarsely than the tolerances allow.
    os.environ |= {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    found = {name: studies.study(plan, data[name]) for name, plan in plans.items()}
    results = {
        "command": shell_words(["python", "-m", "parity", *arguments]),
        "data": options.data and str(options.data),
        "finished": time.strftime("%Y-%m-%d %H:%M"),
        "seconds": time.perf_counter() - started,
        "cpu": machine.cpu(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"minidl": minidl.__version__} | machine.versions(packages),
        "studies": found,
    }
    report.write(options.out, results, data)

    for study in found.values():
        for stage, heading in report.STAGES.items():
            if stage in study:
                total, bad = len(verdict.checks_in(study[stage])), verdict.failures_in(study[stage])
                outcome = f"{len(bad)} FAILED, first {bad[0]}" if bad else "all passed"
                say(f"{study['title']}, {heading.lower()}: {total} checks, {outcome}")
    failed = verdict.failures_in(found)
    say(f"{'FAILED' if failed else 'Passed'}. See {options.out / report.FILES[0]}")
    return 1 if failed else 0


if __name__ == "__main__":
    with clear_errors():
        sys.exit(main(sys.argv[1:]))
