"""PE-MAGCN's dataflow: tag terms and opinion words, classify each term, and link the two."""

from typing import Any

from .dataflow_base import (
    BackboneOutput,
    Batch,
    Network,
    Windows,
    average_spans,
    run_backbone,
    run_on_spans,
    run_on_states,
)
from .spans import (
    Array,
    Spans,
    arange,
    build_length_mask,
    find_true,
    get_namespace,
    scatter_to_padded,
    zeros,
)

OUTSIDE, BEGIN, INSIDE = TAGS = range(3)
TERM_TAGGER, OPINION_TAGGER = range(2)
# An opinion is scored against the nearest terms on both sides, which keeps the cost linear.
CANDIDATE_COUNT = 12


def run_pe_magcn(network: Network, batch: Batch, explain: bool = False) -> dict[str, Array]:
    """Return arrays (rows, spans, ...), whose spans count a row's text tokens.

    Opinions are linked to the tagged terms, or in training to the labelled ones, so that the
    result for a given term does not depend on the other terms of the query.
    """
    text = run_backbone(network, Windows.from_batch(batch))
    states, features = run_on_states(network, "encode_sentences", text.parts, text.states)
    config, outputs = network.config, {}
    if config.use_opinions or "term_starts" not in batch or "term_tags" in batch:
        [tags] = run_on_states(network, "tag_tokens", text.segments, states)
        outputs["tag_log_probabilities"] = scatter_to_padded(
            tags, build_length_mask(text.rows.lengths)
        )
    if "term_starts" in batch:
        terms, slots = _flatten_spans(batch, "term", text)
    else:
        terms, slots = _decode_tags(tags, TERM_TAGGER, text, config)
    outputs |= _pad_spans("term", terms, slots, text)

    contexts = _find_contexts(terms, text, config.context_size)

    def gather_contexts(bucket: Array, tokens: Array, mask: Array) -> tuple[Array, ...]:
        own_terms = terms.select(bucket)
        term_tokens, term_mask = own_terms.pad()
        distances = tokens - tokens.clip(own_terms.starts[:, None], own_terms.ends[:, None] - 1)
        return features[tokens], mask, distances, states[term_tokens], term_mask

    logits, weights = run_on_spans(network, "classify_terms", contexts, gather_contexts, 1)
    outputs["logits"] = scatter_to_padded(logits, slots)
    if explain:
        weights = scatter_to_padded(weights, build_length_mask(contexts.lengths))
        outputs["token_weights"] = scatter_to_padded(weights, slots)
        outputs |= _pad_spans("context", contexts, slots, text)
    if not config.use_opinions:
        return outputs
    if "opinion_starts" in batch:
        terms = terms.select(get_namespace(slots).argsort(terms.starts))
        opinions, slots = _flatten_spans(batch, "opinion", text)
    else:
        if "term_starts" in batch:
            terms = _decode_tags(tags, TERM_TAGGER, text, config)[0]
        opinions, slots = _decode_tags(tags, OPINION_TAGGER, text, config)
    return outputs | _link_opinions(network, states, text, terms, opinions, slots)


def _decode_tags(
    tags: Array, tagger: int, text: BackboneOutput, config: Any
) -> tuple[Spans, Array]:
    """Return the tagged spans, each whole words of one sentence, and their slots in the rows.

    A span needs one word above its tagger's threshold, or above 0.5 if its row has no such span.
    """
    xp = get_namespace(tags)
    starts, ends = find_true(text.starts_word), find_true(xp.roll(text.starts_word, -1)) + 1
    probabilities = xp.exp(tags[starts, tagger])
    outside = probabilities[:, OUTSIDE]
    in_span = outside < 1 - config.word_threshold
    starts_segment = text.segments.starts[text.segments.locate(starts)] == starts
    is_inside = probabilities[:, INSIDE] > probabilities[:, BEGIN]
    continues = in_span & xp.roll(in_span, 1) & is_inside & ~starts_segment
    spans = Spans(starts[in_span & ~continues], ends[in_span & ~xp.roll(continues, -1)])

    def has_word_above(threshold: float) -> Array:
        return Spans(starts, ends).select(outside < 1 - threshold).count_within(spans) > 0

    is_kept = has_word_above((config.term_threshold, config.opinion_threshold)[tagger])
    is_row_empty = spans.select(is_kept).count_within(text.rows) == 0
    is_kept |= is_row_empty[text.rows.locate(spans.starts)] & has_word_above(0.5)
    spans = spans.select(is_kept)
    return spans, build_length_mask(spans.count_within(text.rows))


def _flatten_spans(batch: Batch, name: str, text: BackboneOutput) -> tuple[Spans, Array]:
    starts, ends = (batch[f"{name}_{edge}"] + text.rows.starts[:, None] for edge in Spans._fields)
    slots = ends > starts
    return Spans(starts[slots], ends[slots]), slots


def _pad_spans(name: str, spans: Spans, slots: Array, text: BackboneOutput) -> dict[str, Array]:
    """The inverse of `_flatten_spans`. An empty span is padding."""
    row_starts = text.rows.starts[find_true(slots)]
    return {
        f"{name}_{edge}": scatter_to_padded(positions - row_starts, slots)
        for edge, positions in spans._asdict().items()
    }


def _find_contexts(terms: Spans, text: BackboneOutput, context_size: int) -> Spans:
    """Return each term's sentence, capped so that the cost stays linear and the opinion strong."""
    xp, segments = get_namespace(terms.starts), text.segments
    return Spans(
        xp.maximum(segments.starts[segments.locate(terms.starts)], terms.starts - context_size),
        xp.minimum(segments.ends[segments.locate(terms.ends - 1)], terms.ends + context_size),
    )


def _link_opinions(
    network: Network,
    states: Array,
    text: BackboneOutput,
    terms: Spans,
    opinions: Spans,
    slots: Array,
) -> dict[str, Array]:
    """Classify each opinion, and score its link to each candidate among the ordered `terms`."""
    xp = get_namespace(slots)
    term_vectors = average_spans(network, states, terms)
    # A last, empty term is the target of every index that is out of range.
    term_vectors = xp.concat([term_vectors, zeros((1, states.shape[1]), states)])
    terms = Spans(*(xp.concat([edge, zeros((1,), edge) + len(states)]) for edge in terms))
    indices = xp.searchsorted(terms.starts, opinions.starts)[:, None] - CANDIDATE_COUNT // 2
    indices = (indices + arange(CANDIDATE_COUNT, indices)).clip(-1, len(terms.starts) - 1)
    candidates, rows = terms.select(indices), text.rows.select(find_true(slots)[:, None])
    is_valid = (candidates.starts >= rows.starts) & (candidates.starts < rows.ends)

    starts, ends = opinions.starts[:, None], opinions.ends[:, None]
    distances = (candidates.starts - ends + 1).clip(0) - (starts - candidates.ends + 1).clip(0)
    sentence_distances = text.segments.locate(candidates.starts) - text.segments.locate(starts)
    opinion_vectors = average_spans(network, states, opinions)

    def gather_links(bucket: Array, *_: Array) -> tuple[Array, ...]:
        vectors = opinion_vectors[bucket], term_vectors[indices[bucket]]
        return *vectors, distances[bucket], sentence_distances[bucket]

    # Each opinion counts as one position, so that buckets bound the memory of a long text.
    unit_spans = Spans(opinions.starts, opinions.starts + 1)
    logits, link_logits = run_on_spans(network, "classify_opinions", unit_spans, gather_links, 2)
    outputs = {
        "opinion_logits": logits,
        "link_logits": link_logits,
        "candidate_starts": (candidates.starts - rows.starts) * is_valid,
        "candidate_ends": (candidates.ends - rows.starts) * is_valid,
    }
    padded = {name: scatter_to_padded(array, slots) for name, array in outputs.items()}
    return padded | _pad_spans("opinion", opinions, slots, text)
