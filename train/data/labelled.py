"""The labelled objects that a recipe trains on, real and generated."""

from pathlib import Path

from accelerate import Accelerator
from torch import Tensor

from ...corpus.objects import CorpusObject, part_test_families, read_objects, read_synonyms
from ...corpus.synthetic import generate
from ..recipe import Recipe, RecipeError, Stage
from .teacher import teacher_features


class LabelledObjects:
    def __init__(self, recipe: Recipe, corpus: Path, has_parts: bool) -> None:
        real = read_objects(corpus, test_shards=recipe.test_shards)
        # Test shards may have no parts, so some families that do are kept from every stage.
        held = part_test_families(real) if has_parts else set()
        self._real = [item for item in real if item.family not in held]
        self.objects = self._real + generate(recipe.generated, recipe.seed)
        self.labels = sorted({item.label for item in self.objects})
        self.validation = [item for item in self._real if item.shard in recipe.validation_shards]
        if any(stage.validate for stage in recipe.stages) and not self.validation:
            self.validation = read_objects(
                corpus, test_shards=recipe.test_shards, split="validation"
            )
        self.meanings = {label: names[0] for label, names in read_synonyms(corpus).items()}
        self._teacher, self._pictured = recipe.teacher, {}

    def seen_by(self, stage: Stage) -> list[CorpusObject]:
        held = set(self.validation if stage.validate else ())
        if not (seen := [item for item in self.objects if item not in held]):
            raise RecipeError(f"Stage {stage.name} has only validation objects to train on.")
        return seen

    def pictured(self, accelerator: Accelerator) -> dict[str, Tensor]:
        """The teacher's features of the real objects, by id."""
        if self._teacher and not self._pictured:
            self._pictured = teacher_features(self._teacher, self._real, accelerator)
        return self._pictured
