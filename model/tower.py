"""Everything before the decoder: encoder, projectors and the heads."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..kernels.ops import runs_triton
from ..shapes import Cloud, Source, load_cloud
from ..shapes.frames import TO_Z_UP
from .config import PieceConfig, TowerConfig, ViewConfig
from .encoder import Features, PointBertEncoder, ReConEncoder
from .graphs import Graphed
from .heads.embedding import EmbeddingHead
from .heads.parts import PartHead, Votes
from .heads.pieces import PieceHead
from .heads.views import ViewHead
from .projector import Projector, SingleProjector

#: What the up head chooses from.
UP_CHOICES = ("x", "y", "-x", "-y", "z", "-z")
CLEARLY_UPRIGHT, TRUST_IN_FILE = 0.9, 1.0
_QUARTER_TURN = [[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]


def model_input(source: Source | Cloud, config: TowerConfig, up: str | None = None) -> Tensor:
    """A file, array or loaded cloud as the [points, 6] tensor that a model takes."""
    cloud = source if isinstance(source, Cloud) else load_cloud(source, config.points, up=up)
    points = torch.tensor(cloud.points)
    if not cloud.has_color:
        points[:, 3:] = config.color_fill
    return points


def _turned(points: Tensor, rotation: Tensor) -> Tensor:
    return torch.cat([points[..., :3] @ rotation, points[..., 3:]], dim=-1)


def _turns(like: Tensor) -> Tensor:
    return torch.stack([like.new_tensor(TO_Z_UP[axis]) for axis in UP_CHOICES])


def rescaled(mixed: Tensor, like: Tensor) -> Tensor:
    """An average of queries is shorter than they are. This gives it the length of `like`."""
    return F.normalize(mixed, dim=-1) * like.norm(dim=-1, keepdim=True)


def _graphed(forward: Any) -> Any:
    return Graphed(lambda given: tree_map_only(Tensor, Tensor.float, forward(given)))


class TowerOutput(NamedTuple):
    features: Features
    #: In the frame of the points that were given. None without a part head.
    votes: Votes | None


class PointTower(nn.Module):
    def __init__(self, config: TowerConfig, hidden_size: int) -> None:
        super().__init__()
        self.config, recon = config, config.encoder == "recon"
        self.encoder = (ReConEncoder if recon else PointBertEncoder)(config)
        self.projector = (Projector if recon else SingleProjector)(config, hidden_size)
        self.head = EmbeddingHead(config) if config.text_encoder else None
        self.up_head = nn.Linear(config.width, len(UP_CHOICES)) if config.finds_up else None
        self.part_head = PartHead(config) if config.parts else None
        self.piece_head = PieceHead(PieceConfig(**config.piece_head)) if config.piece_head else None
        self.view_head = None
        if config.view_head:
            self.view_head = ViewHead(
                ViewConfig(**config.view_head), len(config.labels), hidden_size
            )

    def speed_up(self, dtype: torch.dtype) -> None:
        """For inference on a GPU: run the encoder and the projectors in `dtype`, as CUDA graphs.

        They still give float32. On other devices nothing changes.
        """
        if runs_triton(next(self.parameters()).device):
            project = self.projector.to(dtype).forward
            mixed = torch.autocast("cuda", dtype, dtype != torch.float32, cache_enabled=False)
            self.encoder.forward = _graphed(self.encoder.to(dtype).forward)
            self.projector.forward = _graphed(mixed(project))

    def forward(self, points: Tensor) -> Tensor:
        """[B, N, 6] clouds to their [B, prefix_length, hidden_size] prefixes."""
        return self.projector(self.perceive(points).features)

    def perceive(self, points: Tensor, is_upright: bool = False) -> TowerOutput:
        """Stand each cloud upright, encode it from every view, and find its parts."""
        points = points.float()
        features, upright = self.encode_views(points)
        back = torch.eye(3, device=points.device).repeat(len(points), 1, 1)
        if not is_upright and (doubted := (upright < CLEARLY_UPRIGHT).nonzero()[:, 0].tolist()):
            turns = _turns(points)
            scores = self.up_scores(points[doubted]) + TRUST_IN_FILE * (turns[:, 2, 2] == 1)
            back[doubted] = turns[scores.argmax(-1)]
        if (back[:, 2, 2] < 1).any():
            points = _turned(points, back.mT)
            features, _ = self.encode_views(points)
        features, votes = self.run_heads(points, features)
        if votes is not None:
            boxes = (votes.boxes @ back[:, None, None]).sort(-2).values
            votes = Votes(votes.seeds @ back, votes.logits, boxes)
        return TowerOutput(features, votes)

    def encode_view(self, points: Tensor) -> Features:
        """Encode one view of each cloud, as it stands."""
        return self.encoder(points[:, : self.config.view_points])

    def run_heads(self, points: Tensor, features: Features) -> TowerOutput:
        """Add what the projectors read from the heads."""
        if self.head is not None and self.config.reads_confidence:
            features = features._replace(confidence=self.head.best(features.queries).values)
        if self.part_head is None:
            return TowerOutput(features, None)
        votes = self.part_head(points, features.centres, features.local, features.queries[:, 0])
        return TowerOutput(features._replace(parts=votes.presence), votes)

    def encode_views(self, points: Tensor) -> tuple[Features, Tensor]:
        """The first view's patches with all views' queries, and the chance that Z is up.

        Each view is a quarter turn on from the last, and starts further along the points. Every
        other one has no colour, which misleads as often as it helps, and counts only for naming.
        """
        config, views = self.config, [points]
        for _ in range(config.views - 1):
            later = views[-1].roll(points.shape[1] // config.views, 1)
            views.append(_turned(later, points.new_tensor(_QUARTER_TURN)))
        stacked = torch.stack(views)
        stacked[1::2, ..., 3:] = config.color_fill
        centres, position, local, queries, *_ = self.encode_view(stacked.flatten(0, 1))
        queries, first = queries.unflatten(0, (config.views, -1)), slice(len(points))
        mean, naming = queries[0], slice(config.naming_queries)
        if config.views > 1:
            mean = queries[::2].mean(0)
            mean[:, naming] = queries[:, :, naming].mean(0)
            mean = rescaled(mean, queries[0])
        upright = points.new_ones(len(points))
        if self.up_head is not None:
            upright = self.up_head(queries.mean(2)).mean(0).softmax(-1)[:, UP_CHOICES.index("z")]
        return Features(centres[first], position[first], local[first], mean), upright

    def up_scores(self, points: Tensor) -> Tensor:
        """[B, 6]: how well each of `UP_CHOICES` suits each cloud, from trying them all.

        Every try votes on which axis is up, and one that is easy to name gains.
        """
        assert self.up_head is not None and self.head is not None
        turns = _turns(points)
        tries = torch.cat([_turned(points, turn.T) for turn in turns])
        queries = self.encode_view(tries).queries
        said = self.up_head(queries.mean(1)).log_softmax(-1).unflatten(0, (len(turns), -1))
        # In each try, the choice that each of the cloud's own axes has become.
        axes = turns[:, 2]
        became = (axes @ turns.mT @ axes.T).argmax(-1)
        scores = said.take_along_dim(became[:, None], -1).mean(0)
        clarity = self.head.best(queries).values.log()
        return scores + clarity.view(len(turns), -1).T
