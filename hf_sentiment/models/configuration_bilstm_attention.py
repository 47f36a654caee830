"""Bi-LSTM-Attention's settings."""

from typing import Any, ClassVar

from .configuration_base import SentimentConfig


class BilstmAttentionConfig(SentimentConfig):
    model_type = "bilstm_attention"
    class_prefix: ClassVar[str] = "BilstmAttention"
    citation: ClassVar[str] = (
        "Zhu Yahui's paper on classifying English sentiment with Bi-LSTM-Attention"
    )
    encoder_settings: ClassVar[dict[str, Any]] = {"lstm_units": 64, "dropout": 0.1}

    lstm_units: int = 16  # in each direction
    dropout: float = 0.3
    bidirectional: bool = True
    use_attention: bool = True  # without, the last state is classified
