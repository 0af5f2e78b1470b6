"""Cron starts many jobs in the same second. Their pings are stored together."""

import asyncio
from concurrent.futures import Future
from typing import Any

from tsbaseline.integrations.pings.storing import Outcome, store_pings
from tsbaseline.service import Service
from tsbaseline.service.intake import Overloaded

_MOST_WAITING = 10_000
_Request = tuple[list[Any], "Future[list[Outcome]]"]


class PingQueue:
    """Only the event loop touches it."""

    def __init__(self, service: Service) -> None:
        self._service, self._turn = service, asyncio.Lock()
        self._waiting: list[_Request] = []

    async def stored(self, pings: list[Any]) -> list[Outcome]:
        if sum(len(each) for each, _ in self._waiting) > _MOST_WAITING:
            raise Overloaded("too many pings are waiting to be stored; try again shortly")
        answer: Future[list[Outcome]] = Future()
        answer.set_running_or_notify_cancel()
        self._waiting.append((pings, answer))
        async with self._turn:
            if not answer.done() and self._waiting:
                group, self._waiting = self._waiting, []
                await asyncio.to_thread(self._store, group)
        return await asyncio.wrap_future(answer)

    def _store(self, group: list[_Request]) -> None:
        service, pings = self._service, [ping for each, _ in group for ping in each]
        try:
            with service.writing() as store:
                outcomes = iter(store_pings(store, service.settings, pings, service.now(), live=None))
        except BaseException as error:
            for _, answer in group:
                answer.set_exception(error)
        else:
            for each, answer in group:
                answer.set_result([next(outcomes) for _ in each])
