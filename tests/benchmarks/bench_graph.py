"""The live graph on the Hamlyn recordings. Needs a quiet machine."""

import argparse

from live_run import run_demo
from timing import print_table, run_command

from stillheart_core.paths import get_data_directory

HEARTS = {heart: get_data_directory() / f"hamlyn/measures{heart}.mat" for heart in ("Phantom", "Invivo")}
GRAPHS = {
    "default": [],
    "stereo": ["--tracker", "stereo"],
    "one arm, teleoperated": ["--teleoperate", "--no-gestures"],
    "two arms, teleoperated": ["--teleoperate", "--no-gestures", "--arm", "PSM1", "PSM2"],
}
# sim_arm_model.yaml has 10 ms of delay for the default transport delay of 4 ms.
SLOW_LINK = {"dvrk_sim": {"transport_delay": 0.02}}
VARIANTS = {
    "position mode": {},
    "force mode": {"dvrk_bridge": {"mode": "force"}},
    "lag overestimated by 10 ms": {"dvrk_bridge": {"arm_model.lag_error": 0.01}},
    "lag underestimated by 10 ms": {"dvrk_bridge": {"arm_model.lag_error": -0.01}},
    "20 ms transport delay, known": SLOW_LINK | {"dvrk_bridge": {"arm_model.delay": 0.026}},
    "20 ms transport delay, unknown": SLOW_LINK,
}
METRICS = ("rate_hz", "latency_p99_ms", "missed_deadlines", "set_point_jitter_p99_ms", "least_clearance_mm")


def measure_graph(name):
    run = run_demo("--motion", HEARTS["Invivo"], *GRAPHS[name])
    rows = [("seconds to tracking", run.seconds_to_tracking)]
    for metrics in (run.metrics, *run.metrics["other_arms"]):
        rows += [
            (f"{metrics['arm']} {key}", metrics[key]) for key in ("rmse_mm", "rmse_continuous_mm", *METRICS)
        ]
        rows.append((f"{metrics['arm']} ended by", metrics["stops"][0]["reason"]))
    cpu_percent = run.compute_cpu_percent()
    rows += [(f"{node}, % of a core", percent) for node, percent in cpu_percent.items()]
    rows += [
        ("all, % of a core", sum(cpu_percent.values())),
        ("all, MB", sum(run.samples[-1].megabytes.values())),
    ]
    print_table(f"stillheart demo, in vivo: {name}", ["figure", "value"], rows)


def measure_accuracy():
    rows = []
    for variant, parameters in VARIANTS.items():
        for heart, path in HEARTS.items():
            metrics = run_demo(
                "--motion", path, "--no-gestures", "--no-console", parameters=parameters
            ).metrics
            rows.append(
                (
                    variant,
                    heart,
                    metrics["rmse_mm"],
                    metrics["rmse_continuous_mm"],
                    metrics["stops"][0]["reason"],
                )
            )
    print_table("RMSE, mm", ["case", "heart", "at frames", "continuous", "ended by"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", nargs="*", choices=GRAPHS, default=GRAPHS, help="35 s each")
    parser.add_argument("--full", action="store_true", help="also the accuracy table: 7 minutes")
    arguments = parser.parse_args()
    print(f"stillheart --help: {min(run_command('--help').seconds for _ in range(5)):.3f} s")
    for graph_name in arguments.graph:
        measure_graph(graph_name)
    if arguments.full:
        measure_accuracy()
