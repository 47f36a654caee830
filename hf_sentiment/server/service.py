"""Admits a request to the queue of the right model."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException

from hf_sentiment.models.batching import get_item_text
from hf_sentiment.models.errors import InputError
from hf_sentiment.models.results import Prediction
from hf_sentiment.pretrained.routing import RoutedPredictor
from hf_sentiment.server.batching import Batcher
from hf_sentiment.server.metrics import Metrics
from hf_sentiment.server.protocol import Parameters

# A request's size is its number of texts or of kilobytes, whichever is larger.
MAX_QUEUE_SIZE = 4096

logger = logging.getLogger(__name__)


class PredictionService:
    """`category_predictor` answers the requests that have `categories`."""

    def __init__(
        self, predictor: Any, category_predictor: Any = None, max_queue_size: int = MAX_QUEUE_SIZE
    ) -> None:
        self.metrics, self.queue_size, self.max_queue_size = Metrics(), 0, max_queue_size
        self.metrics.queue_size.set_function(lambda: self.queue_size)
        observe = self.metrics.batch_texts.observe
        self.batcher = self.category_batcher = Batcher(predictor, observe)
        if category_predictor:
            self.category_batcher = Batcher(category_predictor, observe)
        self._loader = ThreadPoolExecutor(1)

    async def predict(
        self, rows: list[dict[str, Any]], options: Parameters, byte_count: int
    ) -> list[Prediction]:
        batcher = self._select_batcher(options)
        size = max(1, len(rows), byte_count // 1024)
        if self.queue_size + size > self.max_queue_size:
            message = "the queue is full. Retry later, or send fewer requests at a time."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self.queue_size += size
        try:
            await self._load_models(batcher.predictor, rows, options.any_script)
            predictions = await batcher.predict(
                rows, size, explain=options.explain, any_script=options.any_script
            )
        finally:
            self.queue_size -= size
        self.metrics.texts.inc(len(rows))
        self.metrics.unread_texts.inc(sum(bool(p.unread_reason) for p in predictions))
        return predictions

    def _select_batcher(self, options: Parameters) -> Batcher:
        batcher = self.batcher if options.categories is None else self.category_batcher
        codec = batcher.predictor.codec
        if options.categories is not None and not codec.has_categories:
            raise InputError("categories needs an aspect-category model. Drop or change --model.")
        if options.target is not None and "target" not in codec.query_columns:
            raise InputError("target needs a stance model. Serve one, such as --model stance-en.")
        return batcher

    async def _load_models(self, predictor: Any, rows: list[Any], any_script: bool) -> None:
        """A first use downloads and exports a model. In a batch, that would stall all requests."""
        if not isinstance(predictor, RoutedPredictor):
            return
        cache: Any = predictor.get_predictor
        if cache.loaded.keys() >= predictor.router.languages_by_route.keys():
            return
        texts = filter(str.strip, map(get_item_text, rows))
        routes = {predictor.router.select_route(text, any_script)[0] for text in texts}
        for route in routes - {None, *cache.loaded}:
            try:
                await asyncio.get_running_loop().run_in_executor(self._loader, cache, route)
            except (InputError, OSError) as error:
                logger.error("Cannot load %s: %s", route, error)
                message = f"the model {route} cannot be loaded. See the server's log."
                raise HTTPException(503, message) from None
