"""Options that several commands share."""

from collections.abc import Callable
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
windows = click.option(
    "--window",
    "--windows",
    "windows",
    multiple=True,
    default=[",".join(DEFAULT_WINDOWS)],
    help="A duration such as 15m, or 'all'. Repeat it, or list several with commas.",
)
iterations = click.option("--iterations", type=click.IntRange(0, 4), default=2, help="WL iterations.")
tag = click.option(
    "--tag",
    "--tags",
    "tag",
    show_default="the detector's own",
    help="What WL labels start from: children, followees, followers, kind or delay, or several joined with +.",
)
neighbours = click.option(
    "--neighbours",
    type=click.Choice(["children", "both"]),
    default="children",
    help="With both, a node's parent is its neighbour too.",
)
_DETECTORS = (
    "fused, wl, wl-linear, wl-followees, wl-linear-followees, shape, semantic, attributes, attributes-linear, "
    "attribute:NAME, no-information, or FILE.py:NAME for your own."
)


def _only_one(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> str:
    if len(names) > 1:
        raise click.BadParameter("a model has one detector; `evaluate` compares several")
    return names[0]


detector = click.option(
    "--detector", metavar="NAME", multiple=True, default=["fused"], callback=_only_one, help=_DETECTORS
)
detectors = click.option(
    "--detector",
    metavar="NAME",
    multiple=True,
    default=["fused"],
    help=f"{_DETECTORS} Repeat it to compare others with the first.",
)
trials = click.option("--trials", type=click.IntRange(0, 10_000), default=0, help="Of Bayesian tuning, on inner folds.")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seeds all that is random.")
model = click.option("--model", type=PATH, show_default="the one in the package", help="A folder that `train` wrote.")
prefix = click.option("--prefix", default="rumorwatch", help="What the topics' names start with.")
topics = click.option(
    "--topic",
    "--topics",
    "topics",
    multiple=True,
    envvar=["RUMORWATCH_TOPIC", "RUMORWATCH_TOPICS"],
    metavar="NAME",
    help="Another topic of live events. Repeat it, or list several with commas.",
)
speed = click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    show_default="as fast as possible",
    help="Seconds of history per second.",
)
log_format = click.option("--log-format", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
min_size = click.option("--min-size", type=click.IntRange(1), default=1, help="Hold back smaller windows.")


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator, which lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


live = stacked(
    click.option("--lateness", type=Duration(), default="30s", help="Wait this long past a window's end."),
    click.option(
        "--grace", type=Duration(), default="24h", help="Accept late events this long after the last window closed."
    ),
    click.option(
        "--orphan-wait",
        type=Duration(),
        show_default="last window + lateness + grace",
        help="How long events wait for their root.",
    ),
    click.option("--quiet-after", type=Duration(), default="5s", help="An idle input holds windows back this long."),
    click.option("--max-cascade-size", type=_LIMIT, default=MAX_CASCADE_SIZE, help="Further events are refused."),
    click.option("--max-orphans", type=_LIMIT, default=MAX_ORPHANS, help="Events that wait for a root, per partition."),
)
training = stacked(windows, iterations, tag, neighbours, trials, seed)
of_text = stacked(
    click.option(
        "--preset",
        type=click.Choice(["paper", "tuned"]),
        help="paper: the settings of the detector's paper, and in `evaluate` its protocol.",
    ),
    click.option(
        "--variant",
        default="full",
        metavar="NAME",
        help="Of semantic: full, no-attention, no-preservation, neither, diff, discriminator or lstm.",
    ),
    click.option(
        "--encoder",
        show_default="static, with minilm for the root",
        metavar="NAME|PATH",
        help="Of semantic: static, minilm, multilingual, bert, gpt2, a transformer's OWNER/NAME or folder, "
        "or a file of word vectors.",
    ),
    click.option(
        "--root-encoder", metavar="NAME|PATH", help="Of fused and semantic: another encoder for the root, or none."
    ),
    click.option("--shareable", is_flag=True, help="Of fused: keep no accounts, ids or rare words in the model."),
)
share = click.FloatRange(0, 1, min_open=True, max_open=True)
base_rate = click.option(
    "--base-rate", type=share, show_default="that of the training data", help="The share of rumors in your stream."
)
serving = stacked(
    model,
    click.option(
        "--window",
        "--windows",
        "windows",
        multiple=True,
        show_default="the model's; of the packaged one 1h,24h,72h",
        help="Some of the windows that the model was trained on. The packaged one also has 5m and 15m.",
    ),
    base_rate,
)
alert_precision = click.option("--alert-precision", type=share, help="Raise alerts of which this share is right.")
alerting = stacked(
    alert_precision,
    click.option("--alerts-per-day", type=click.FloatRange(0, min_open=True), help="Or about this many a day."),
    click.option("--alert-sample", type=PATH, metavar="SOURCE", help="All your traffic of some days, to fit that on."),
    click.option("--alert-risk", type=click.FloatRange(0, 1), help="Or at this risk: P(false) + P(unverified)."),
)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that the user has set."""
    origin = click.get_current_context().get_parameter_source
    return {name: value for name, value in settings.items() if origin(name) != ParameterSource.DEFAULT}
