"""The Python interface: the commands' jobs as functions, and the types that they take and give.

A source is a path, data in memory, or what `open_source` returned. A model is a folder's path or a `Model`.
Failures raise `RumorwatchError`, or `OSError` for a file. Messages and progress go to the logger "rumorwatch".
"""

from rumorwatch.api.extracting import CascadeGraph, FeatureMatrix, Features, feature_matrix, features, graphs
from rumorwatch.api.frames import to_frame
from rumorwatch.api.learning import evaluate, replay, study, train, write_plot, write_report
from rumorwatch.api.reading import convert, inspect
from rumorwatch.api.reviews import compare, export_reviews, reviews_csv
from rumorwatch.api.scoring import alerts, explain, follow_scores, provisional, score, state
from rumorwatch.console.comparing import Comparison
from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.results import Evaluation
from rumorwatch.evaluation.studies import Study
from rumorwatch.events import Alert, Event, Score
from rumorwatch.explain.explanation import Explanation
from rumorwatch.models.attribution import Attribution
from rumorwatch.models.detector import Detector, Saved
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.graphs import Graph
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.model import Model
from rumorwatch.models.training_data import TrainingData
from rumorwatch.rejections import Rejections
from rumorwatch.replay.incremental import Scorer
from rumorwatch.replay.report import Report
from rumorwatch.sources.inspection import Inspection
from rumorwatch.sources.readers.detect import open_source
from rumorwatch.sources.simulate import simulate
from rumorwatch.sources.source import Label, Source
from rumorwatch.stream.clients.broker import Broker

__all__ = [
    "Alert",
    "Attribution",
    "Broker",
    "CascadeGraph",
    "Comparison",
    "Detector",
    "Evaluation",
    "Event",
    "Evidence",
    "Explanation",
    "FeatureMatrix",
    "Features",
    "Graph",
    "Inspection",
    "Label",
    "Manifest",
    "Model",
    "Rejections",
    "Report",
    "RumorwatchError",
    "Saved",
    "Score",
    "Scorer",
    "Source",
    "Study",
    "TrainingData",
    "alerts",
    "compare",
    "convert",
    "evaluate",
    "explain",
    "export_reviews",
    "feature_matrix",
    "features",
    "follow_scores",
    "graphs",
    "inspect",
    "open_source",
    "provisional",
    "replay",
    "reviews_csv",
    "score",
    "simulate",
    "state",
    "study",
    "to_frame",
    "train",
    "write_plot",
    "write_report",
]
