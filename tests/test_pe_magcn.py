import pytest
import torch
from torch.nn import functional

from hf_sentiment.models.configuration_pe_magcn import PeMagcnConfig
from hf_sentiment.models.dataflow_base import BackboneOutput
from hf_sentiment.models.dataflow_pe_magcn import BEGIN, INSIDE, OUTSIDE, _decode_tags
from hf_sentiment.models.modeling_pe_magcn import PeMagcnModel
from hf_sentiment.models.spans import Spans
from tests.samples import build_term_row

ABLATIONS = [{}, {"use_attention": False}, {"use_gate": False}, {"use_position": False}]


def compute_reference_convolution(states, weights, biases):
    """Each `weights` is (filters, width, size), over `states` (tokens, width)."""
    outputs = []
    for weight, bias in zip(weights, biases, strict=True):
        size = weight.shape[-1]
        padded = functional.pad(states.T, ((size - 1) // 2, size // 2))
        outputs.append(functional.conv1d(padded, weight, bias).T)
    return torch.cat(outputs, -1)


def get_filters(convolutions):
    pairs = zip(convolutions.kernels, convolutions.kernel_sizes, strict=True)
    return [kernel.weight.unflatten(1, (size, -1)).transpose(1, 2) for kernel, size in pairs]


def compute_reference_logits(head, config, words, start, end):
    """The paper's equations 2 to 11, for one sentence and one term."""
    text = words
    if config.use_attention:
        layer, size = head.attention, config.head_size // config.num_heads
        heads = []
        for first in range(0, config.head_size, size):
            query, key, value = (
                words @ matrix.weight[first : first + size].T
                for matrix in (layer.query, layer.key, layer.value)
            )
            heads.append(torch.softmax(query @ key.T / size**0.5, -1) @ value)
        text = torch.tanh(torch.cat(heads, -1) @ layer.output.weight.T)
    weights = get_filters(head.text_convolutions)
    if config.use_position:
        distances = [i - start if i < start else max(0, i - end + 1) for i in range(len(words))]
        limit = config.max_distance
        rows = [max(-limit, min(limit, distance)) + limit for distance in distances]
        text = torch.cat([text, head.positions.weight[rows]], -1)
        pairs = zip(weights, get_filters(head.position_convolutions), strict=True)
        weights = [torch.cat(pair, 1) for pair in pairs]
    features = compute_reference_convolution(
        text, weights, [k.bias for k in head.text_convolutions.kernels]
    )
    if config.use_gate:
        layer, gate = head.term_convolution, head.gate
        term = compute_reference_convolution(
            words[start:end], get_filters(layer), [layer.kernels[0].bias]
        )
        relevance = torch.relu(gate.relevance(features) + gate.term(term.relu().amax(0)))
        features = torch.tanh(gate.sentiment(features)) * relevance
    else:
        features = torch.tanh(features)
    return head.classifier(features.mean(0))


@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_logits_match_paper_equations(untrained_pipeline, ablation):
    pipe = untrained_pipeline("static", max_distance=4, dropout=0.25, **ablation)
    model, processor = pipe.model, pipe.processor
    for weight in model.head.parameters():  # biases start at zero, which would hide their misuse
        weight.data += 0.1 * torch.randn_like(weight)
    sentence = "the battery life is great , the rice is awful ."
    row = {"text": f"Weak tea. {sentence} Lovely bed.", "aspects": ["battery life", "rice"]}
    logits = model(**processor([row], return_tensors="pt")).logits[0]
    ids = processor.tokenizer.convert_tokens_to_ids(sentence.split())
    words = model.get_input_embeddings().weight[ids]
    expected = [
        compute_reference_logits(model.head, model.config, words, *span)
        for span in [(1, 3), (7, 8)]
    ]
    torch.testing.assert_close(logits, torch.stack(expected))


def test_default_head_has_paper_parameter_count():
    head = PeMagcnModel(PeMagcnConfig(num_labels=3)).head
    assert round(sum(weight.numel() for weight in head.parameters()) / 1e6, 2) in (1.08, 1.09)


def test_tags_decode_to_whole_words_within_one_sentence():
    o, b, i = OUTSIDE, BEGIN, INSIDE
    tags = torch.tensor([b, o, i, b, o, i, i, i])
    starts_word = torch.tensor([1, 0, 1, 1, 1, 1, 1, 1]).bool()
    sentences = Spans(torch.tensor([0, 7]), torch.tensor([7, 8]))
    rows = Spans.from_lengths(torch.tensor([8]))
    text = BackboneOutput(None, starts_word, rows, sentences, parts=None, cls_states=None)
    log_probabilities = (9.0 * functional.one_hot(tags)).log_softmax(-1)[:, None]
    terms, _ = _decode_tags(log_probabilities, 0, text, PeMagcnConfig())
    assert torch.stack(terms, 1).tolist() == [[0, 3], [3, 4], [5, 7], [7, 8]]


@pytest.mark.parametrize(
    ("thresholds", "expected"),
    [
        ({}, [[0, 1], [2, 3], [4, 5], [6, 7]]),
        ({"word_threshold": 0.4, "term_threshold": 0.7}, [[0, 3], [6, 7]]),
    ],
)
def test_thresholds_join_fragments_and_drop_uncertain_spans_beside_certain_ones(
    thresholds, expected
):
    inside = torch.tensor([0.9, 0.45, 0.6, 0.1, 0.6, 0.1, 0.6, 0.45])
    log_probabilities = torch.stack([1 - inside, 0 * inside, inside], -1).log()[:, None]
    rows = Spans.from_lengths(torch.tensor([6, 1, 1]))
    text = BackboneOutput(None, inside > 0, rows, rows, parts=None, cls_states=None)
    terms, _ = _decode_tags(log_probabilities, 0, text, PeMagcnConfig(**thresholds))
    assert torch.stack(terms, 1).tolist() == expected


def test_null_label_is_tagged_but_not_classified(untrained_pipeline):
    features = untrained_pipeline("static").processor(
        build_term_row("The [battery life|] is [tea|positive]")
    )
    assert features["labels"].tolist() == [-100, 2]
    assert features["term_tags"].tolist() == [0, 1, 2, 0, 1]


def test_unlabelled_terms_contribute_no_loss(untrained_pipeline):
    features = untrained_pipeline("static").processor(
        {"text": "weak tea, great rice", "aspects": ["tea"]}
    )
    assert set(features["labels"]) == set(features["term_tags"]) == {-100}


@pytest.mark.parametrize("text", ["We came on a Monday.", ""])
def test_batch_without_terms_gives_finite_gradients(untrained_pipeline, text):
    pipe = untrained_pipeline("bert")
    loss = pipe.model(**pipe.processor([{"text": text, "aspects": []}], return_tensors="pt")).loss
    gradients = torch.autograd.grad(loss, list(pipe.model.parameters()))
    assert all(gradient.isfinite().all() for gradient in gradients)
