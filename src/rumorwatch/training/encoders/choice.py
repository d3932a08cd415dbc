"""From a recipe's names to its encoders."""

import logging
import re
from functools import partial
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.tags import Spec
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.encoders.bag_encoder import BagEncoder
from rumorwatch.models.encoders.encoder import STATIC, Encoder
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.training.encoders.extra import require_train_extra

log = logging.getLogger("rumorwatch")

# sentence-transformers/all-MiniLM-L6-v2, already exported, so that it needs no torch.
MINILM = "Xenova/all-MiniLM-L6-v2"
SHORT_NAMES = {
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "gpt-2": "openai-community/gpt2",
}
_ON_THE_HUB = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_OF_A_FILE = re.compile(r"(?i)\.(txt|vec|bin|gz|bz2|xz|zip|w2v|csv|tsv)$")


def spec_for(config: TrainConfig) -> Spec:
    """With its encoders loaded, if it reads text."""
    if config.is_fused:
        return config.spec._replace(encoding=BagEncoder(partial(_for_a_fusion, config.root_encoder)))
    if not config.is_semantic:
        return config.spec
    require_train_extra("training the detector semantic")
    of_posts, of_root = config.encoder_names
    posts = open_encoder(of_posts)
    root = posts if of_root == of_posts else open_encoder(of_root) if of_root else None
    is_same = root and root.origin.identity == posts.origin.identity
    return config.spec._replace(encoding=PostEncoder(posts, posts if is_same else root))


def _for_a_fusion(name: str | None) -> list[Encoder]:
    if name and str(name).lower() in (STATIC, "none"):
        return [Encoder.static()]
    try:
        return [Encoder.static(), open_encoder(str(name or "minilm"))]
    except RumorwatchError as error:
        if name:
            raise
        # Training has never needed a network connection, and the model says which encoders it has.
        log.warning("going on with the static vectors alone, which are less accurate on new stories: %s", error)
        return [Encoder.static()]


def open_encoder(name: str) -> Encoder:
    from rumorwatch.training.encoders import transformers, word_files

    path = Path(name).expanduser()
    if name.lower() == STATIC:
        return Encoder.static()
    if name.lower() == "minilm":
        return transformers.ready_made(MINILM)
    if name.lower() in SHORT_NAMES:
        return transformers.from_hub(SHORT_NAMES[name.lower()])
    if path.is_file():
        return word_files.from_file(path)
    if name and path.is_dir():
        return transformers.from_folder(path, path.resolve().name)
    if _ON_THE_HUB.fullmatch(name) and not _OF_A_FILE.search(name) and not path.parent.is_dir():
        return transformers.from_hub(name)
    raise RumorwatchError(
        f"the encoder {name!r} is no file or folder, nor {STATIC}, minilm, multilingual, bert, gpt2 "
        "or OWNER/NAME of a model on Hugging Face"
    )
