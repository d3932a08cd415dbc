"""The cascade folders and models that are measured on. Each is made once, and kept in the work folder."""

import csv
import shutil
import zlib

import msgspec
import numpy as np

from rumorwatch import api
from speed import made_up

SETS = {"twitter15": "twitter15_16/rumor_detection_acl2017/twitter15", "weibo": "weibo_ced", "pheme": "pheme9"}
MADE_UP = {"wide": made_up.wide, "viral": made_up.viral}
EVENTS, LABELS = "events.jsonl", "labels.csv"
FEWEST_CASCADES = 60  # enough to train on, in five folds
LATE_SHARE, LATE_BY_S = 0.1, 3600


def lines_of(folder):
    return (folder / EVENTS).read_bytes().splitlines()


def events_of(folder):
    return msgspec.json.Decoder(api.Event).decode_lines((folder / EVENTS).read_bytes())


def size_of(folder):
    with (folder / EVENTS).open("rb") as file:
        return sum(1 for _ in file)


def write_lines(folder, lines):
    with (folder / EVENTS).open("wb") as file:
        file.writelines(line + b"\n" for line in lines)


def kept(folder, make):
    """Makes the folder unless it exists. An interrupted run leaves no half-made folder under the real name."""
    if not folder.exists():
        draft = folder.with_name(folder.name + ".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder


class Inputs:
    def __init__(self, data, work, scale):
        self.data, self.work, self.scale = data, work, scale
        self.folder = work / f"scale-{scale:g}"

    def scaled(self, count):
        return max(1, round(count * self.scale))

    def whole(self, name):
        return kept(self.work / "sets" / name, lambda draft: api.convert(self.data / SETS[name], draft))

    def workload(self, name, share=1.0):
        """A folder with the workload's events in time order. A share of a data set is made of whole cascades."""
        if name in MADE_UP:
            return self.made(name, lambda: MADE_UP[name](self.scaled(1_000_000)))
        if share * self.scale == 1:
            return self.whole(name)
        return kept(self.folder / f"{name}-{share:g}", lambda to: _sample(self.whole(name), to, share * self.scale))

    def made(self, name, lines):
        return kept(self.folder / name, lambda draft: write_lines(draft, lines()))

    def out_of_order(self, source):
        def lines():
            rng, times = np.random.default_rng(0), np.array([event.time.timestamp() for event in events_of(source)])
            delays = (rng.random(len(times)) < LATE_SHARE) * rng.uniform(0, LATE_BY_S, len(times))
            return map(lines_of(source).__getitem__, np.argsort(times + delays, kind="stable").tolist())

        return self.made(f"{source.name}-late", lines)

    def multiplied(self, source, times):
        return kept(self.folder / f"{source.name}-x{times}", lambda draft: _multiply(source, draft, times))

    def model(self, detector, source=None):
        """A model's folder. By default the model is trained on all of Twitter15, whatever the scale."""
        target = self.folder / f"model-{detector}-{source.name}" if source else self.work / f"model-{detector}"
        return kept(target, lambda to: api.train(source or self.whole("twitter15"), detector=detector).save(to))


def _copy_labels(source, target, rows_for):
    with (source / LABELS).open(newline="") as old, (target / LABELS).open("w", newline="") as new:
        header, *rows = csv.reader(old)
        csv.writer(new).writerows([header, *(copy for row in rows for copy in rows_for(*row))])


def _sample(source, target, share):
    cascades = [event.cascade for event in events_of(source)]
    shuffled = sorted(set(cascades), key=lambda name: (zlib.crc32(name.encode()), name))
    chosen = set(shuffled[: max(FEWEST_CASCADES, round(share * len(shuffled)))])
    write_lines(target, (line for line, name in zip(lines_of(source), cascades, strict=True) if name in chosen))
    _copy_labels(source, target, lambda cascade, *rest: [[cascade, *rest]] * (cascade in chosen))


def _multiply(source, target, times):
    """Writes several copies of a folder as one. Each copy has cascades and stories of its own."""
    named = zip(lines_of(source), (event.cascade.encode() for event in events_of(source)), strict=True)
    write_lines(target, (line.replace(name, b"%d%b" % (n, name)) for line, name in named for n in range(times)))
    _copy_labels(
        source,
        target,
        lambda cascade, label, group: [[f"{n}{cascade}", label, group and f"{n}{group}"] for n in range(times)],
    )
