"""PE-MAGCN's settings."""

from typing import Any, ClassVar

from .configuration_base import SentimentConfig
from .errors import InputError


class PeMagcnConfig(SentimentConfig):
    """The defaults are the paper's model, which has 1.08 M weights on 300-wide vectors."""

    model_type = "pe_magcn"
    class_prefix: ClassVar[str] = "PeMagcn"
    citation: ClassVar[str] = (
        "Li Hao and Fan Jiancong, 基于多头注意力门控卷积网络的特定目标情感分析"
    )
    encoder_settings: ClassVar[dict[str, Any]] = {
        "head_size": 256,
        "num_heads": 4,
        "num_filters": 64,
        "dropout": 0.1,
        "use_shortcuts": True,
    }
    keys_to_ignore_at_inference: ClassVar[list[str]] = [
        "term_starts",
        "term_ends",
        "context_starts",
        "context_ends",
        "token_weights",
        "opinion_logits",
        "opinion_starts",
        "opinion_ends",
    ]

    head_size: int = 300  # token states of another width are projected to it
    num_heads: int = 6
    kernel_sizes: tuple[int, ...] | list[int] = (3, 4, 5)
    num_filters: int = 100  # per kernel size
    position_size: int = 50
    max_distance: int = 32  # tokens further from the term share a position vector
    context_size: int = 64  # tokens of its sentence, on each side, that a term is classified on
    dropout: float = 0.3
    tagging_weight: float = 0.5
    # Tagger probabilities: every word of a span exceeds the first, and one word its kind's own.
    word_threshold: float = 0.5
    term_threshold: float = 0.5
    opinion_threshold: float = 0.5

    use_attention: bool = True  # without: PE-GCN
    use_gate: bool = True  # without: PE-MACN
    use_position: bool = True  # without: MAGCN
    # Not in the paper: a residual around the attention, and the term's state in the classifier.
    use_shortcuts: bool = False
    # Not in the paper: tag opinion words and link them. `create` sets it if the rows have them.
    use_opinions: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.head_size % self.num_heads:
            raise InputError(
                f"num_heads ({self.num_heads}) must divide head_size ({self.head_size})."
            )
