"""Lets stock `vllm serve` take a 3D file as a `file` content part."""

from functools import partial
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.renderers.hf import HfRenderer

from ....model.checkpoint import locate
from ....model.prompt import PromptBuilder
from ....model.tower import model_input
from ....shapes import ShapeError, load_cloud
from ....shapes.workers import shared_workers
from ...api.openai_request import ChatBody, parse
from ...chat import build_prompt
from ...errors import RequestError
from ...perception import Perception
from ...turns import cancellable
from . import vllm_prompt


class FileRenderer(HfRenderer):
    """The prompt is built by our own code, so it is the one that the model was trained on."""

    def __init__(self, config: Any, tokenizer: Any) -> None:
        super().__init__(config, tokenizer)
        self._shapechat = config.model_config.hf_config
        self._prompts = PromptBuilder(tokenizer, self._shapechat)
        self._perception = None
        if self._shapechat.tower_config.view_head or self._shapechat.states_observation:
            # Views need the file, which vLLM's worker never sees. The GPU's memory is all vLLM's.
            dtype = str(config.model_config.dtype).removeprefix("torch.")
            folder = locate(config.model_config.model)
            self._perception = Perception(
                folder, self._shapechat, dtype if dtype == "float32" else "auto", "cpu", talks=True
            )
            self._perception.warm_up()

    def render_messages(self, messages: list[Any], params: Any) -> tuple[list[Any], Any]:
        config, names = self._shapechat, ("reasoning_effort", "up", "units", "hint")
        asked = {name: params.chat_template_kwargs.get(name) for name in names}
        try:
            upload, question, options = parse(ChatBody, {"messages": messages, **asked}).request()
            if self._perception:
                encoding = self._perception.encode(upload, **options.setup)
                seen, shape = self._perception.observe(encoding, (), options.hint)
                tell = partial(self._perception.tell, encoding, question, options.hint, seen)
            else:
                load = partial(load_cloud, upload, config.tower_config.points, up=options.up)
                cloud = shared_workers().call(upload.name, load)
                shape = model_input(cloud, config.tower_config)
                tell = partial(dict, size=cloud.upright_size)
            context = self.model_config.max_model_len
            ids = build_prompt(self._prompts, question, options, tell, context)
        except (RequestError, ShapeError) as error:
            raise VLLMValidationError(str(error)) from None
        conversation = [{"role": "user", "content": question}]
        return conversation, vllm_prompt(ids, config.point_token_id, shape)

    async def render_messages_async(
        self, messages: list[Any], params: Any
    ) -> tuple[list[Any], Any]:
        return await cancellable(self.render_messages, messages, params)
