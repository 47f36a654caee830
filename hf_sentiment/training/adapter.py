"""Records what training changes in an encoder, which makes a model small enough to ship."""

from pathlib import Path
from typing import Any

from hf_sentiment.models.errors import InputError
from hf_sentiment.models.modeling_base import SentimentModel
from hf_sentiment.pretrained.deltas import apply_delta, load_base_weights, save_delta

_LORA_SCALE = 2


class Adapter:
    """With `lora_rank`, freezes the encoder and adds low-rank updates to its linear layers."""

    def __init__(
        self, model: SentimentModel, lora_rank: int | None, encoder_name: str, revision: str | None
    ) -> None:
        if model.config.encoder_config is None:
            raise InputError("lora_rank and save_delta need an encoder, not word vectors.")
        self.model, self.peft_model = model, None
        self.encoder_name, self.revision = encoder_name, revision
        base, weights = load_base_weights(encoder_name, revision)[0], model.state_dict()
        self.base = {name: w.clone() for name, w in base.items() if name in weights}
        # A model that was trained before differs from its encoder even in weights now frozen.
        self.initial_changes = {
            name: weights[name].clone()
            for name, w in self.base.items()
            if not w.equal(weights[name])
        }
        if lora_rank:
            from peft import LoraConfig, get_peft_model  # slow to import, and few runs need it

            encoder: Any = model.backbone.encoder
            alpha = _LORA_SCALE * lora_rank
            settings = LoraConfig(r=lora_rank, lora_alpha=alpha, target_modules="all-linear")
            self.peft_model = get_peft_model(encoder, settings)

    def save_and_merge(self, directory: Path) -> None:
        """Save the changes, and leave the model with them at the precision that was saved."""
        frozen = {name for name, w in self.model.named_parameters() if not w.requires_grad}
        trained = {n: w for n, w in self.model.state_dict().items() if n not in frozen}
        trained = self.initial_changes | trained
        save_delta(trained, self.base, directory, self.encoder_name, self.revision, _LORA_SCALE)
        if self.peft_model is not None:
            self.peft_model.unload()
        self.model.load_state_dict(apply_delta(directory, self.base), strict=False)
