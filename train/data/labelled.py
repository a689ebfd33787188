"""The labelled objects that a recipe trains on, real and generated."""

from pathlib import Path

from accelerate import Accelerator
from torch import Tensor

from ...corpus.objects import CorpusObject
from ...corpus.shards import labelled_objects, read_synonyms, shards_digest
from ...corpus.splits import part_test_families
from ...corpus.synthetic import generate
from ..recipe import Recipe
from ..stages import EncoderStage, PartsStage, RecipeError, Stage
from .teacher import teacher_features


class LabelledObjects:
    def __init__(self, recipe: Recipe, corpus: Path, parts: list[str]) -> None:
        real = labelled_objects(corpus, test_shards=recipe.test_shards)
        # Test shards may have no parts, so some families that do are kept from every stage.
        held = part_test_families(real) if parts else set()
        self._real = [item for item in real if item.family not in held]
        self.objects = self._real + generate(recipe.generated, recipe.seed)
        self.labels = sorted({str(item.label) for item in self.objects})
        self.validation = [item for item in self._real if item.shard in recipe.validation_shards]
        if any(map(_validates, recipe.stages)) and not self.validation:
            self.validation = labelled_objects(
                corpus, test_shards=recipe.test_shards, split="validation"
            )
        self.meanings = {label: names[0] for label, names in read_synonyms(corpus).items()}
        self.digest = shards_digest(corpus, sorted({o.shard for o in real + self.validation}))
        self._teacher, self._taught = recipe.teacher, {}
        names = {part.name for item in self.objects for part in item.parts}
        for stage in recipe.stages:
            if not self.seen_by(stage):
                raise RecipeError(f"Stage {stage.name} has only validation objects to train on.")
            if isinstance(stage, PartsStage) and names.isdisjoint(parts):
                raise RecipeError("No object in the corpus has one of tower.parts.")

    def seen_by(self, stage: Stage) -> list[CorpusObject]:
        held = set(self.validation if _validates(stage) else ())
        return [item for item in self.objects if item not in held]

    def teacher_features(self, accelerator: Accelerator) -> dict[str, Tensor]:
        """Of the real objects, by id."""
        if self._teacher and not self._taught:
            self._taught = teacher_features(self._teacher, self._real, accelerator)
        return self._taught


def _validates(stage: Stage) -> bool:
    return isinstance(stage, EncoderStage) and stage.validate
