"""SetFit's method (Tunstall et al., 2022) for multi-label detection, without its package."""

from collections.abc import Callable
from itertools import batched

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from torch.nn.functional import mse_loss, normalize
from transformers import set_seed

from hf_sentiment.models.spans import masked_mean
from hf_sentiment.pretrained.encoders import load_encoder
from hf_sentiment.training.recipe import load_recipe

STEP_COUNT, PAIRS_PER_STEP, LEARNING_RATE = 125, 16, 2e-5
MAX_TOKENS = 64


def fit_setfit(texts: list[str], targets: np.ndarray) -> Callable[[list[str]], np.ndarray]:
    """Fit `targets` (texts, categories), and return a function that predicts such a matrix."""
    set_seed(0)
    recipe = load_recipe("categories-en-holdout")
    encoder, tokenizer = load_encoder(str(recipe.backbone), recipe.revision)

    def embed(batch: list[str]) -> torch.Tensor:
        inputs = tokenizer(
            batch, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        return normalize(masked_mean(encoder(**inputs)[0], inputs["attention_mask"]))

    def compute_features(texts: list[str]) -> np.ndarray:
        with torch.inference_mode():
            return torch.cat([embed(list(b)) for b in batched(texts, 16, strict=False)]).numpy()

    # Two texts are a positive pair if they share a category.
    shares_category = targets @ targets.T
    pools = np.argwhere(np.triu(shares_category, 1)), np.argwhere(np.triu(~shares_category, 1))
    rng = np.random.default_rng(0)
    optimizer = torch.optim.AdamW(encoder.train().parameters(), LEARNING_RATE, fused=True)
    similarities = torch.tensor([1.0, 0.0]).repeat_interleave(PAIRS_PER_STEP // 2)
    for _ in range(STEP_COUNT):
        pairs = np.concatenate([rng.choice(pool, PAIRS_PER_STEP // 2) for pool in pools])
        vectors = embed([texts[index] for index in pairs.ravel()])
        mse_loss((vectors[::2] * vectors[1::2]).sum(1), similarities).backward()
        optimizer.step()
        optimizer.zero_grad()
    encoder.eval()
    # Without balanced weights, a rare category is never predicted.
    head = OneVsRestClassifier(LogisticRegression(class_weight="balanced"))
    head.fit(compute_features(texts), targets)
    return lambda texts: head.predict(compute_features(texts)).astype(bool)
