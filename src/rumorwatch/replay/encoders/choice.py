"""From a recipe's names to its encoders."""

import re
from importlib.util import find_spec
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.tags import Spec
from rumorwatch.models.encoders.encoder import STATIC, Encoder
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.models.recipe import Recipe

SHORT_NAMES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "gpt-2": "openai-community/gpt2",
}
_ON_THE_HUB = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_OF_A_FILE = re.compile(r"(?i)\.(txt|vec|bin|gz|bz2|xz|zip|w2v|csv|tsv)$")


def spec_for(recipe: Recipe) -> Spec:
    """With its encoders loaded, if it reads text."""
    if not recipe.is_semantic:
        return recipe.spec
    if not all(map(find_spec, ("torch", "onnxscript", "transformers", "gensim"))):
        raise RumorwatchError(
            "training the detector semantic needs the `train` extra, which has torch: "
            "`uv tool install 'PATH_TO_THE_CLONE[train]'`, or use ./run in the clone"
        )
    of_posts, of_root = recipe.encoder_names
    posts = open_encoder(of_posts)
    root = posts if of_root == of_posts else open_encoder(of_root) if of_root else None
    is_same = root and root.origin.identity == posts.origin.identity
    return recipe.spec._replace(encoding=PostEncoder(posts, posts if is_same else root))


def open_encoder(name: str) -> Encoder:
    from rumorwatch.replay.encoders import transformers, word_files

    path = Path(name).expanduser()
    if name.lower() == STATIC:
        return Encoder.static()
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
