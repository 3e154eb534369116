"""The parameters of the gesture nodes. Importing this module loads neither ROS, OpenCV nor ONNX Runtime."""

from dataclasses import dataclass

from stillheart_core.settings import Settings, define_setting

DEFAULT_MODEL = "suturing"
UNKNOWN_LABEL = "unknown"  # the label of input that is unlike the training data
EXTRACTOR_PERIOD = 0.025  # s between ticks of the gesture nodes
FIRST_TEST_OPERATOR = 100  # simulated operators from this number on are never trained on


@dataclass(frozen=True)
class SearchSettings(Settings):
    method: str = define_setting(
        "search",
        "search: the policy, with tree search where it is uncertain; policy or value: that network alone",
        choices=("search", "policy", "value"),
    )
    gate: float = define_setting(0.98, "search when no gesture has this probability", (0.0, 1.0))
    simulations: int = define_setting(
        10, "simulations per search, of which the first expands the root", (1, 1000)
    )
    exploration: float = define_setting(
        1.5, "the weight of the upper confidence bound (c_puct)", (0.0, 100.0)
    )


@dataclass(frozen=True)
class ModelSettings(Settings):
    model: str = define_setting(
        DEFAULT_MODEL,
        "a shipped gesture model, or the directory of a trained one; the same for extractor and recogniser",
    )


@dataclass(frozen=True)
class ExtractorSettings(ModelSettings):
    arm: str = define_setting("PSM1", "the first patient-side arm's namespace")
    other_arms: tuple[str, ...] = define_setting((), "the other arms that have a bridge")
    other_masters: tuple[str, ...] = define_setting((), "their master arms; not read by this node")
    kinematics_arms: tuple[str, ...] = define_setting(
        (), "the arms that a kinematics model reads, in its order (default: those named in the model)"
    )
    image_topic: str = define_setting(
        "/stillheart/image", "the camera's Image topic; CompressedImage is read under /compressed"
    )


@dataclass(frozen=True)
class RecognizerSettings(ModelSettings):
    search: SearchSettings = SearchSettings()


@dataclass(frozen=True)
class CameraSettings(Settings):
    operator: int = define_setting(
        FIRST_TEST_OPERATOR,
        f"the simulated operator's number; those below {FIRST_TEST_OPERATOR} are reserved for training",
        (FIRST_TEST_OPERATOR, 1_000_000),
    )
