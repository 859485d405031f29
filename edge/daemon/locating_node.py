"""What the nodes that run a model have in common: publishing targets, and changing models."""

from abc import abstractmethod
from collections.abc import Sequence
from threading import Event
from typing import Generic, TypeVar

from edge.daemon.model_keeper import ModelKeeper
from edge.daemon.node import Node
from edge.fix import Fix
from edge.model.file import Model
from edge.mqtt.publisher import Publisher
from edge.settings import Settings

PipelineT = TypeVar("PipelineT")


class LocatingNode(Node, Generic[PipelineT]):
    """`_pipeline` runs the model in use, and `_rival_pipeline` the other one during a trial."""

    def __init__(self, settings: Settings, models: ModelKeeper, stop: Event) -> None:
        super().__init__(settings, models.model, stop)
        self._models, self._publisher = models, Publisher(settings, models.model, self._broker)
        self._send_fixes = self._health.stopwatch.timed("publishing", self._publisher.send_fixes)
        self._pipeline = self._new_pipeline(None)
        self._rival, self._rejected = models.rival, models.rejected
        self._rival_pipeline = self._pipeline_for(self._rival) if self._rival else None
        self._send_info(models.model, models.rejected)

    @abstractmethod
    def _new_pipeline(self, earlier: PipelineT | None) -> PipelineT:
        """For the model in use. earlier: the pipeline that it replaces."""

    @abstractmethod
    def _pipeline_for(self, model: Model) -> PipelineT:
        """A pipeline that leaves no trace in the node's stats."""

    def _update_models(self, fixes: Sequence[Fix], rivals_fixes: Sequence[Fix]) -> None:
        models = self._models
        models.update(fixes, rivals_fixes)
        if models.rival is not self._rival:
            self._rival = models.rival
            self._rival_pipeline = self._pipeline_for(self._rival) if self._rival else None
        is_new = models.model is not self._publisher.model
        if is_new:
            self._publisher.model, self._pipeline = models.model, self._new_pipeline(self._pipeline)
        if is_new or models.rejected != self._rejected:
            self._rejected = models.rejected
            self._send_info(models.model, models.rejected)
