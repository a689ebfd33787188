"""Every size and setting of a model, as stored in its `config.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from transformers import AutoConfig, LlamaConfig, PreTrainedConfig

FORMAT_VERSION = 4
#: How many views of an object are rendered.
VIEWS = 4


class ModelError(ValueError):
    """A model, checkpoint or prompt that cannot be used. The message is one plain sentence."""


@dataclass(frozen=True)
class ViewConfig:
    """How an image-text model's reading of rendered views joins the point encoder's."""

    #: The hub id or folder of a SigLIP model, and the width and logit scale of its embeddings.
    model: str
    width: int
    scale: float
    #: A word's embedding is the mean over these.
    templates: list[str]
    #: What `candidates` ranks: the tower's labels, then any others.
    kinds: list[str]
    #: Descriptions of what is no one object. They take a share of the probability, unlisted.
    rejects: list[str]
    #: Tags: finer words by kind, and by group the words of which one applies, such as materials.
    finer: list[tuple[str, list[str]]]
    attributes: list[tuple[str, list[str]]]
    #: By the spacing of a cloud's points in the unit ball, which is 0 for a mesh: the weight of the
    #: views' log probability, and of the point encoder's.
    spacings: list[float]
    view_weights: list[float]
    point_weights: list[float]
    #: The hub id or folder of an Idefics3 model, such as SmolVLM, that describes the clearest view.
    describer: str | None = None
    #: Format 3 holds a word token for each label. With `tells_name`, the best label's takes the
    #: place of the projector's naming token.
    has_word_tokens: bool = True
    tells_name: bool = False

    @property
    def words(self) -> list[str]:
        """Those whose embeddings the checkpoint holds, in order."""
        tags = (word for _, words in self.finer + self.attributes for word in words)
        return [*self.kinds, *self.rejects, *tags]


@dataclass(frozen=True)
class PieceConfig:
    """The head that names a mesh's pieces."""

    #: Groups of kinds whose parts are alike, by name. The last stands for every other kind.
    contexts: list[tuple[str, list[str]]]
    names: Sequence[str] = ("door", "drawer", "lid", "handle", "knob", "button", "wheel", "spout")
    width: int = 96
    pair_width: int = 24
    depth: int = 3
    #: The least score of a part that is reported.
    threshold: float = 0.6


class TowerConfig(PreTrainedConfig):
    """From cloud to prefix. The defaults are ReCon++ large with ShapeLLM's projectors."""

    model_type = "shapechat_tower"

    #: "recon" for ReCon++ with three projectors, or "pointbert" for Point-BERT with one.
    encoder: str = "recon"
    points: int = 10_000
    #: How many of them the encoder reads in one view; None for all.
    view_points: int | None = None
    #: Views, a quarter turn apart, whose global queries are averaged.
    views: int = 1
    #: Give the tower a head that finds the up axis, so that it can stand a tipped object upright.
    finds_up: bool = False
    #: The kinds of part that the part head finds; none for no head.
    parts: list[str] = field(default_factory=list)
    #: A part is reported when a seed point gives it at least this score.
    part_threshold: float = 0.4
    #: The part head's seed points, the points around each, and its width and depth.
    part_seeds: int = 256
    part_neighbours: int = 12
    part_width: int = 64
    part_depth: int = 2
    #: The grey, from 0 to 1, of an object without colour.
    color_fill: float = 0.5
    #: Points with a squared norm up to this are never sampled as centres, bar the first point.
    origin_skip: float | None = None
    groups: int = 512
    group_size: int = 32
    #: The patch embedder's three inner widths.
    patch_widths: list[int] = field(default_factory=lambda: [128, 256, 512])
    #: Point-BERT's embedder ends at this width, and a linear layer takes it on to `width`.
    patch_output: int = 256
    position_width: int = 128
    width: int = 1024
    depth: int = 24
    heads: int = 16
    queries: int = 16
    #: The inner widths of each projector.
    projector_widths: list[int] = field(default_factory=lambda: [1024, 2048])
    #: Tokens that the position and local streams are each pooled to; None keeps one a group.
    pooled_tokens: int | None = None
    #: Learned tokens after each of the three streams.
    prompt_tokens: int = 32
    #: Tokens that end the prefix, one for each rendered view, and the width of a view's embedding.
    view_tokens: int = 0
    view_width: int = 768
    #: Add a learned vector to each global token before its projector, to tell them apart.
    query_offsets: bool = False
    #: Hub id of the frozen text encoder that the embedding head is aligned with; None for no head.
    text_encoder: str | None = None
    embedding_width: int = 0
    #: How many of the leading queries the embedding head averages; None for all.
    naming_queries: int | None = None
    #: Add the mean text embedding of a shape's likely labels to its own, for search.
    anchors_embeddings: bool = False
    #: Give the global projector the probability of the head's best candidate.
    reads_confidence: bool = False
    #: Below this probability, a reply hedges.
    sure_probability: float = 0.7
    #: How much the projectors magnify a score's distance from its threshold.
    part_gain: float = 8.0
    confidence_gain: float = 12.0
    #: Divides the head's logits, which calibrates `candidates`.
    temperature: float = 1.0
    #: The words that `candidates` ranks by default.
    labels: list[str] = field(default_factory=list)
    #: Fields of a `ViewConfig`; None for a model that looks at no views.
    view_head: dict[str, Any] | None = None
    #: Fields of a `PieceConfig`; None for a model that names no pieces.
    piece_head: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder not in ("recon", "pointbert"):
            raise ModelError(f'The encoder is "recon" or "pointbert", not {self.encoder!r}.')
        if self.width % self.heads:
            raise ModelError(f"A width of {self.width} does not divide into {self.heads} heads.")
        if not max(self.groups, self.group_size) <= self.points_in_view <= self.points:
            raise ModelError("None of groups, group_size and view_points may exceed points.")
        if (self.finds_up or self.reads_confidence) and not self.text_encoder:
            raise ModelError("finds_up and reads_confidence need a text_encoder.")
        if self.view_tokens not in (0, VIEWS) or (self.view_tokens and self.encoder != "recon"):
            raise ModelError(f"view_tokens is 0, or with ReCon++ {VIEWS}.")
        if not 0 < self.stream_tokens <= self.groups:
            raise ModelError("pooled_tokens must lie between 1 and groups.")
        super().__post_init__(**kwargs)

    @property
    def points_in_view(self) -> int:
        return self.view_points or self.points

    @property
    def stream_tokens(self) -> int:
        return self.groups if self.pooled_tokens is None else self.pooled_tokens

    @property
    def prefix_length(self) -> int:
        if self.encoder == "pointbert":
            return 1 + self.groups
        return 2 * self.stream_tokens + self.queries + 3 * self.prompt_tokens + self.view_tokens

    @property
    def global_tokens(self) -> range:
        """Where in the prefix the queries, or the class token, stand."""
        if self.encoder == "pointbert":
            return range(1)
        start = 2 * (self.stream_tokens + self.prompt_tokens)
        return range(start, start + self.queries)


class ShapeChatConfig(PreTrainedConfig):
    model_type = "shapechat"
    sub_configs: ClassVar[dict[str, Any]] = {"text_config": AutoConfig, "tower_config": TowerConfig}

    # Either may be given as a dict, which is how `config.json` holds them.
    text_config: Any = None
    tower_config: Any = None
    format_version: int = FORMAT_VERSION
    #: The id that stands for the object in a prompt. It may lie past the decoder's vocabulary.
    point_token_id: int = 0
    system_prompt: str = ""
    #: Markup before and after the object's tokens, and then plain text before the first question.
    point_frame: list[str] = field(default_factory=lambda: ["", "", "\n"])
    #: Whether the object's measured size is written before the first question.
    states_size: bool = False
    #: In its place, the whole `Briefing`.
    states_observation: bool = False
    #: How the model was taught to reason: "tagged", "unmarked" or "none".
    style: str = "tagged"
    #: Where the frozen decoder comes from; None when the checkpoint holds the decoder itself.
    base_decoder: str | None = None
    #: Arguments of the `peft.LoraConfig` whose matrices the checkpoint holds.
    lora: dict[str, Any] | None = None
    tie_word_embeddings: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ModelError(
                f"This model has format version {self.format_version} and needs a newer shapechat."
            )
        if isinstance(self.text_config, dict):
            self.text_config = AutoConfig.for_model(**self.text_config)
        self.text_config = self.text_config or LlamaConfig()
        if not isinstance(self.tower_config, TowerConfig):
            self.tower_config = TowerConfig(**(self.tower_config or {}))
        self.tie_word_embeddings = self.text_config.tie_word_embeddings
        super().__post_init__(**kwargs)


AutoConfig.register(ShapeChatConfig.model_type, ShapeChatConfig, exist_ok=True)
