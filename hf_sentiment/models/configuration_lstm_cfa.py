"""LSTM-CFA's settings."""

from typing import Any, ClassVar, Literal, get_args

from .configuration_base import SentimentConfig
from .errors import InputError

# The paper's CF-DC, CF-SVD, CF-SVDS and CF-N, then ours, which knows only who rated what.
Factorisation = Literal["direct_cut", "dense_svd", "sparse_svd", "normalised", "unrated"]


class LstmCfaConfig(SentimentConfig):
    """The ids are the processor's. `create` counts them and works out their factors."""

    model_type = "lstm_cfa"
    class_prefix: ClassVar[str] = "LstmCfa"
    citation: ClassVar[str] = (
        "Zhao Dongmei, Li Ya, Tao Jianhua and Gu Mingliang, 基于协同过滤Attention机制的情感分析模型"
    )
    example_query: ClassVar[dict[str, str]] = {"user": "u17", "product": "p4"}
    # A history would hold the very labels that the student is asked for.
    student_settings: ClassVar[dict[str, Any]] = {"use_history": False}
    encoder_settings: ClassVar[dict[str, Any]] = {"dropout": 0.1}

    lstm_units: int = 100
    dropout: float = 0.3
    num_users: int = 0
    num_products: int = 0
    factor_size: int = 32
    factorisation: Factorisation = "sparse_svd"
    id_dropout: float = 0.2  # training hides this share of ids, and so learns the fallback

    use_attention: bool = True  # without, states are averaged
    use_factors: bool = True  # without, the attention sees only the text
    # Not in the paper: the classifier sees how often user and product have had each label.
    use_history: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.factorisation not in get_args(Factorisation):
            raise InputError(f"factorisation must be one of {', '.join(get_args(Factorisation))}.")

    @property
    def privacy_notice(self) -> str | None:
        if not self.num_users:
            return None
        return (
            f"This model holds the ids of {self.num_users:,} users and {self.num_products:,} "
            "products, each with a summary of its ratings. Whoever gets the model can read them."
        )
