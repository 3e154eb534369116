"""The names of the gestures of public data sets."""

SUTURING = {
    "G1": "reach for the needle with the right hand",
    "G2": "position the needle",
    "G3": "push the needle through the tissue",
    "G4": "transfer the needle from left to right",
    "G5": "move to the centre with the needle in grip",
    "G6": "pull the suture with the left hand",
    "G8": "orient the needle",
    "G9": "tighten the suture with the right hand",
    "G10": "loosen more suture",
    "G11": "drop the suture and move to the end points",
}
JIGSAWS = SUTURING | {
    "G12": "reach for the needle with the left hand",
    "G13": "loop the suture around the right hand",
    "G14": "reach for the suture with the right hand",
    "G15": "pull the suture with both hands",
}
PEG_TRANSFER = {
    "S1": "approach the peg",
    "S2": "grasp the peg",
    "S3": "lift the peg",
    "S4": "bring the hands together",
    "S5": "exchange the peg",
    "S6": "approach the pole",
    "S7": "place the peg",
}
NAMES_BY_TASK = {
    "Suturing": JIGSAWS,
    "Needle_Passing": JIGSAWS,
    "Knot_Tying": JIGSAWS,
    "Peg_Transfer": PEG_TRANSFER,
}


def get_task_names(trial_name: str) -> dict[str, str]:
    """Return the gesture names of the public task that `trial_name` starts with, or none."""
    return next((names for task, names in NAMES_BY_TASK.items() if trial_name.startswith(task)), {})
