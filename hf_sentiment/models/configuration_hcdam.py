"""Bert-HCDAM's settings."""

from typing import Any, ClassVar

from .configuration_base import SentimentConfig


class HcdamConfig(SentimentConfig):
    model_type = "hcdam"
    class_prefix: ClassVar[str] = "Hcdam"
    citation: ClassVar[str] = "Zhao Yuanli and Liang Zhijian, 基于异核卷积双注意机制的立场检测研究"
    example_query: ClassVar[dict[str, str]] = {"target": "iPhone SE"}
    encoder_settings: ClassVar[dict[str, Any]] = {"dropout": 0.1}

    num_filters: int = 256  # the paper has as many as the backbone is wide
    target_kernel_size: int = 4
    text_kernel_size: int = 3
    dropout: float = 0.3
    # Not in the paper, whose classifier sees the target only through the attention.
    use_target_in_classifier: bool = True
