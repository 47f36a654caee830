"""PE-MAGCN (Li Hao and Fan Jiancong): the sentiment towards a term of the text."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import initialization
from transformers.utils import ModelOutput

from .configuration_pe_magcn import PeMagcnConfig
from .dataflow_pe_magcn import OPINION_TAGGER, TERM_TAGGER, run_pe_magcn
from .layers import Convolutions, GatedTanhReluUnit, SelfAttention, masked_max
from .losses import compute_cross_entropy
from .modeling_base import SentimentModel
from .modeling_opinions import OpinionHead, SpanTagger
from .spans import masked_mean

if TYPE_CHECKING:
    # transformers copies the files that a model imports, and a saved model needs its processor.
    from .processing_pe_magcn import PeMagcnProcessor  # noqa: F401


@dataclass
class PeMagcnOutput(ModelOutput):
    """Spans count a row's text tokens. An empty span is padding."""

    loss: Tensor | None = None
    logits: Tensor | None = None  # (rows, terms, classes)
    term_starts: Tensor | None = None  # (rows, terms), as the next three
    term_ends: Tensor | None = None
    context_starts: Tensor | None = None
    context_ends: Tensor | None = None
    token_weights: Tensor | None = None  # (rows, terms, context tokens)
    opinion_logits: Tensor | None = None  # (rows, opinions, classes)
    opinion_starts: Tensor | None = None  # (rows, opinions), as the ends
    opinion_ends: Tensor | None = None


class PolarityHead(nn.Module):
    """Self-attention, convolutions with position vectors, a gate, and the mean."""

    def __init__(self, config: PeMagcnConfig) -> None:
        super().__init__()
        self.config = config
        width, filters, sizes = config.head_size, config.num_filters, config.kernel_sizes
        channels = filters * len(sizes)
        if config.use_attention:
            self.attention = SelfAttention(width, config.num_heads)
        self.text_convolutions = Convolutions(width, filters, sizes)
        if config.use_position:
            self.positions = nn.Embedding(2 * config.max_distance + 1, config.position_size)
            self.position_convolutions = Convolutions(config.position_size, filters, sizes, False)
        if config.use_gate:
            self.term_convolution = Convolutions(width, filters, kernel_sizes=[3])
            self.gate = GatedTanhReluUnit(channels, filters)
        self.dropout = nn.Dropout(config.dropout)
        pooled_size = channels + width * config.use_shortcuts
        self.classifier = nn.Linear(pooled_size, len(config.label_names))

    def compute_text_features(self, states: Tensor, mask: Tensor) -> Tensor:
        """Compute the part that no term changes: a convolution is linear in its input channels."""
        if self.config.use_attention:
            attended = self.attention(states, mask)
            states = states + attended if self.config.use_shortcuts else attended
        return self.text_convolutions(states, mask)

    def forward(
        self,
        features: Tensor,
        mask: Tensor,
        distances: Tensor,
        term_states: Tensor,
        term_mask: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return logits (terms, classes) from the text `features` (terms, tokens, channels) around
        each term, and each token's share (terms, tokens) of the pooled features."""
        if self.config.use_position:
            limit = self.config.max_distance
            positions = self.positions(distances.clamp(-limit, limit) + limit)
            features = features + self.position_convolutions(positions, mask)
        if self.config.use_gate:
            term = masked_max(self.term_convolution(term_states, term_mask).relu(), term_mask)
            features = self.gate(features, term)
        else:
            features = torch.tanh(features)

        pooled = masked_mean(features, mask)
        if self.config.use_shortcuts:
            pooled = torch.cat([pooled, masked_mean(term_states, term_mask)], -1)
        norms = features.detach().abs().sum(-1) * mask
        return self.classifier(self.dropout(pooled)), nn.functional.normalize(norms, p=1)


class PeMagcnModel(SentimentModel):
    """Reads each text once, tags its terms unless they are given, and labels every term."""

    config: PeMagcnConfig
    config_class = PeMagcnConfig
    classifier_names = ("head.classifier", "opinion_head.classifier")
    quantizable_graphs = ("encode_windows", "encode_sentences", "tag_tokens")
    autocasts_head_on_cpu = False

    def __init__(self, config: PeMagcnConfig) -> None:
        super().__init__(config)
        width, size = config.backbone_width, config.head_size
        self.dropout = nn.Dropout(config.dropout)
        self.projection = nn.Identity() if width == size else nn.Linear(width, size)
        self.tagger = SpanTagger(size)
        self.head = PolarityHead(config)
        if config.use_opinions:
            self.opinion_head = OpinionHead(size, len(config.label_names))
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        marks: Tensor | None = None,
        segment_ids: Tensor | None = None,
        window_ids: Tensor | None = None,
        term_starts: Tensor | None = None,
        term_ends: Tensor | None = None,
        term_tags: Tensor | None = None,
        opinion_starts: Tensor | None = None,
        opinion_ends: Tensor | None = None,
        opinion_tags: Tensor | None = None,
        opinion_classes: Tensor | None = None,
        link_opinion_starts: Tensor | None = None,
        link_term_starts: Tensor | None = None,
        labels: Tensor | None = None,
        soft_targets: Tensor | None = None,
        class_checksum: Tensor | None = None,
        token_states: Tensor | None = None,
        explain: bool = False,
        **kwargs: Any,
    ) -> PeMagcnOutput:
        """Takes a batch from `PeMagcnProcessor.collate`."""
        batch = self.require_inputs(
            input_ids=input_ids, marks=marks, segment_ids=segment_ids, window_ids=window_ids
        )
        batch["token_states"] = token_states
        if term_starts is not None:
            batch |= {"term_starts": term_starts, "term_ends": term_ends}
        if term_tags is not None:
            batch["term_tags"] = term_tags
        if opinion_starts is not None:
            batch |= {"opinion_starts": opinion_starts, "opinion_ends": opinion_ends}
        outputs = run_pe_magcn(self, batch, explain)
        logits = outputs["logits"] = outputs["logits"].float()
        if labels is not None:
            loss = compute_cross_entropy(logits, labels)
            if term_tags is not None:
                loss = loss + self._compute_tagging_loss(outputs, TERM_TAGGER, term_tags)
            if (
                self.config.use_opinions
                and opinion_tags is not None
                and opinion_classes is not None
            ):
                loss = loss + self._compute_tagging_loss(outputs, OPINION_TAGGER, opinion_tags)
                loss = loss + compute_cross_entropy(outputs["opinion_logits"], opinion_classes)
                loss = loss + _compute_link_loss(outputs, link_opinion_starts, link_term_starts)
            outputs["loss"] = self.finalize_loss(loss, logits, soft_targets, class_checksum)
            if opinion_starts is None:
                # Tagged opinions differ in number between replicas, so they cannot be gathered.
                outputs = {n: t for n, t in outputs.items() if not n.startswith("opinion_")}
        return PeMagcnOutput(
            **{field.name: outputs.get(field.name) for field in fields(PeMagcnOutput)}
        )

    def encode_sentences(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projected states, and the text features of the polarity head."""
        states = self.projection(self.dropout(states))
        return states, self.head.compute_text_features(states, mask)

    def tag_tokens(self, states: Tensor, mask: Tensor) -> tuple[Tensor]:
        """Return log-probabilities (sentences, tokens, taggers, tags): terms, then opinions."""
        taggers = [self.tagger, *([self.opinion_head.tagger] if self.config.use_opinions else [])]
        return (
            torch.stack([tagger(states, mask) for tagger in taggers], 2).float().log_softmax(-1),
        )

    def classify_terms(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(*inputs)

    def classify_opinions(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.opinion_head(*inputs)

    def _compute_tagging_loss(
        self, outputs: dict[str, Tensor], tagger: int, tags: Tensor
    ) -> Tensor:
        log_probabilities = outputs["tag_log_probabilities"][:, :, tagger]
        loss = compute_cross_entropy(log_probabilities, tags[:, : log_probabilities.shape[1]])
        return self.config.tagging_weight * loss

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        # With no shortcut, random attention would blur each word into the sentence's mean.
        if self.config.use_attention and not self.config.use_shortcuts:
            for projection, gain in self.head.attention.get_identity_gains():
                if module is projection:
                    initialization.copy_(projection.weight, gain * torch.eye(self.config.head_size))


def _compute_link_loss(outputs: dict[str, Tensor], opinion_starts: Any, term_starts: Any) -> Tensor:
    """The labelled links are pairs of an opinion's and a term's first token, both (rows, links)."""
    has_opinion = outputs["opinion_starts"][..., None] == opinion_starts[:, None]
    has_term = outputs["candidate_starts"][..., None] == term_starts[:, None, None]
    targets = (has_opinion[:, :, None] & has_term).any(-1).float()
    is_valid = (outputs["candidate_ends"] > 0).float()
    return binary_cross_entropy_with_logits(
        outputs["link_logits"].float(), targets, is_valid, reduction="sum"
    )
