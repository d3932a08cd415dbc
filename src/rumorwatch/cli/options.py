"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from rumorwatch.engine.config import MAX_CASCADE_SIZE, MAX_ORPHANS, NO_LIMIT
from rumorwatch.errors import RumorwatchError
from rumorwatch.windows import DEFAULT_WINDOWS, parse_duration

Command = Callable[..., None]

PATH = click.Path(path_type=Path, readable=False)
_LIMIT = click.IntRange(1, NO_LIMIT)


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_duration(value)
        except RumorwatchError as error:
            self.fail(str(error), param, ctx)


source = click.argument("source", type=PATH)
sources = click.argument("sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True)
output = partial(click.option, "-o", "--output", type=PATH)
plot = partial(click.option, "--plot", type=PATH, help="A .png, .svg or .pdf file to write.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
_windows = partial(click.option, "--window", "--windows", "windows", multiple=True)
windows = _windows(
    default=[",".join(DEFAULT_WINDOWS)],
    help="Use a window of this length, such as 15m, or 'all'. Repeat it, or list several with commas.",
)
iterations = click.option("--iterations", type=click.IntRange(0, 4), default=2, help="Run this many WL iterations.")
tag = click.option(
    "--tag",
    "--tags",
    "tag",
    show_default="the detector's own",
    help="Start WL labels from children, followees, followers, kind or delay, or several joined with +.",
)
neighbours = click.option(
    "--neighbours",
    type=click.Choice(["children", "both"]),
    default="children",
    help="With both, a node's parent is its neighbour too.",
)
_DETECTORS = (
    "Choose fused, wl, wl-linear, wl-followees, wl-linear-followees, shape, semantic, attributes, "
    "attributes-linear, attribute:NAME, no-information, or FILE.py:NAME for your own."
)


def _only_one(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> str:
    if len(names) > 1:
        raise click.BadParameter("a model has one detector; `evaluate` compares several")
    return names[0]


_detector = partial(click.option, "--detector", metavar="NAME", multiple=True, default=["fused"])
detector = _detector(callback=_only_one, help=_DETECTORS)
detectors = _detector(help=f"{_DETECTORS} Repeat it to compare others with the first.")
trials = click.option(
    "--trials",
    type=click.IntRange(0, 10_000),
    default=0,
    help="Run this many trials of Bayesian tuning, on inner folds.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seed every random choice with this.")
model = click.option("--model", type=PATH, show_default="the one in the package", help="A folder that `train` wrote.")
prefix = click.option("--prefix", default="rumorwatch", help="Start the topics' names with this.")
topics = click.option(
    "--topic",
    "--topics",
    "topics",
    multiple=True,
    envvar=["RUMORWATCH_TOPIC", "RUMORWATCH_TOPICS"],
    metavar="NAME",
    help="Also read live events from this topic. Repeat it, or list several with commas.",
)
speed = click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    show_default="as fast as possible",
    help="Replay this many seconds of history per second.",
)
log_format = click.option(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Write logs in this format.",
)
min_size = click.option(
    "--min-size", type=click.IntRange(1), default=1, help="Leave out windows with fewer nodes than this."
)


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combines several options into one decorator, which lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


live = stacked(
    click.option("--lateness", type=Duration(), default="30s", help="Wait this long past a window's end."),
    click.option(
        "--grace", type=Duration(), default="48h", help="Accept late events this long after the last window closed."
    ),
    click.option(
        "--orphan-wait",
        type=Duration(),
        show_default="last window + lateness + grace",
        help="Keep an event this long while it waits for its root.",
    ),
    click.option(
        "--quiet-after", type=Duration(), default="5s", help="Let an idle input hold windows back for this long."
    ),
    click.option(
        "--max-cascade-size",
        type=_LIMIT,
        default=MAX_CASCADE_SIZE,
        help="Refuse further events of a cascade that has reached this size.",
    ),
    click.option(
        "--max-orphans",
        type=_LIMIT,
        default=MAX_ORPHANS,
        help="Let at most this many events wait for a root in each partition.",
    ),
)
training = stacked(windows, iterations, tag, neighbours, trials, seed)
detector_options = stacked(
    click.option(
        "--preset",
        type=click.Choice(["paper", "tuned"]),
        help="With paper, use the settings of the detector's paper, and in `evaluate` its protocol too.",
    ),
    click.option(
        "--variant",
        default="full",
        metavar="NAME",
        help="Train this variant of the detector semantic: full, no-attention, no-preservation, neither, diff, "
        "discriminator or lstm.",
    ),
    click.option(
        "--encoder",
        show_default="static, with minilm for the root",
        metavar="NAME|PATH",
        help="Have the detector semantic encode posts with static, minilm, multilingual, bert, gpt2, "
        "a transformer's OWNER/NAME or folder, or a file of word vectors.",
    ),
    click.option(
        "--root-encoder",
        metavar="NAME|PATH",
        help="Have the detector fused or semantic also encode the root with this encoder, or with none.",
    ),
    click.option("--shareable", is_flag=True, help="Keep accounts, ids and rare words out of a fused model."),
)
new_model = stacked(detector, training, detector_options)
share = click.FloatRange(0, 1, min_open=True, max_open=True)
base_rate = click.option(
    "--base-rate",
    type=share,
    show_default="that of the training data",
    help="Assume this share of rumors in your stream.",
)
serving = stacked(
    model,
    _windows(
        show_default="the model's; of the packaged one 1h,24h,72h",
        help="Score only these of the model's windows. The packaged model also has 5m and 15m.",
    ),
    base_rate,
)
alert_precision = click.option("--alert-precision", type=share, help="Raise alerts of which this share is right.")
alerting = stacked(
    alert_precision,
    click.option(
        "--alerts-per-day", type=click.FloatRange(0, min_open=True), help="Raise about this many alerts a day."
    ),
    click.option(
        "--alert-sample",
        type=PATH,
        metavar="SOURCE",
        help="Set the threshold for --alerts-per-day on this sample, which is all your traffic of some days.",
    ),
    click.option(
        "--alert-risk",
        type=click.FloatRange(0, 1),
        help="Raise alerts at this risk, which is P(false) + P(unverified).",
    ),
)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that the user has given, on the command line or in the environment."""
    origin = click.get_current_context().get_parameter_source
    return {name: value for name, value in settings.items() if origin(name) != ParameterSource.DEFAULT}
