"""The `rumorwatch` command: how it starts, fails and exits."""

import gc
import os
import signal
import sys
from contextlib import suppress

import click

from rumorwatch.cli import commands
from rumorwatch.cli.logs import set_up_logging
from rumorwatch.cli.output import log
from rumorwatch.errors import RumorwatchError
from rumorwatch.files import naming_full_disk
from rumorwatch.rejections import Rejections, printable

FAILED, SOME_REJECTED, INTERRUPTED = 1, 3, 130


@click.group(commands=commands.ALL, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rumorwatch")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(),  # so that the variable lists several as PATH does
    envvar="RUMORWATCH_PLUGINS",
    metavar="FILE.py",
    help="Import this file or module first, so that models of the detectors that it defines can be opened.",
)
@click.pass_context
def cli(context: click.Context, plugins: tuple[str, ...]) -> None:
    """Early warning for rumors: scores cascades 1h, 24h and 72h after their first post.

    A SOURCE is a table of events (such as JSON Lines or CSV), an export from X or Bluesky, a cascade
    folder, or a public data set such as PHEME. Folders, archives and compressed files are read as they are.
    """
    set_up_logging()
    if plugins:
        from rumorwatch.models.registry import import_plugin

        for plugin in plugins:
            import_plugin(plugin)
    elif context.invoked_subcommand in (
        "demo",
        "score",
        "alerts",
        "explain",
        "worker",
        "console",
        "reviews",
        "compare",
    ):
        # LightGBM imports these if they are installed, which takes over a second. These commands use neither, so the
        # imports are blocked.
        for library in ("sklearn", "pandas"):
            sys.modules.setdefault(library, None)  # type: ignore[arg-type]


def main() -> None:
    # Nothing here gains from BLAS threads, and starting them costs CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches create hundreds of thousands of objects but hardly any cycles, so collections can be rare.
    gc.set_threshold(200_000, 20, 20)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, as on Ctrl-C
    rejections = Rejections()
    try:
        with naming_full_disk("standard output"):  # every other writer names its own file
            cli.main(prog_name="rumorwatch", obj=rejections, standalone_mode=False)
            sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as abort:
        if isinstance(abort.__cause__, EOFError):  # Click reads any EOFError as Ctrl-D, but nothing prompts
            raise abort.__cause__ from None
        sys.exit(INTERRUPTED)
    except ModuleNotFoundError as error:
        log.error("error: this job needs the package %s, which is not installed", str(error.name).partition(".")[0])
        sys.exit(FAILED)
    except (RumorwatchError, OSError) as error:
        names_a_file = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if names_a_file else str(error)  # type: ignore[union-attr]
        log.error("error: %s", printable(message, 2000))
        with suppress(OSError):  # otherwise the interpreter would try again to flush it at exit
            sys.stdout.close()
        sys.exit(FAILED)
    # Freezing skips the garbage collection at exit. With torch loaded that collection must run, or torch would report
    # the uncollected objects as leaked.
    if "torch" not in sys.modules:
        gc.freeze()
    if rejections.count:
        log.warning("rejected records: %d; the rest were used", rejections.count)
        sys.exit(SOME_REJECTED)
