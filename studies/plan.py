"""A study's plan: what is left of it, and what it will be able to find. Nothing is sent."""

from contextlib import nullcontext
from dataclasses import dataclass

from ..store.merge import as_if_merged
from ..store.schema import StoreError
from .errors import InputError
from .reporting.power import Outlook, outlook
from .running.estimate import Estimate, estimate
from .running.saving import Savings, savings
from .running.stored import StoredStudy


@dataclass
class Plan(Estimate):
    outlook: list[Outlook]
    savings: Savings | None


async def plan(study: StoredStudy) -> Plan:
    """What a run would do, which first takes over the calls of other shards."""
    others = [other.path for other in study.stores().overlapping()]
    try:
        with (
            as_if_merged(study.store, others) if others else nullcontext() as store,
            study.results(to_run=True, store=store) as results,
        ):
            if not results.closed:
                study.protocol.check_with_items(results)
            left, saved = await estimate(study, results), savings(results, study.arms(results))
            return Plan(**vars(left), outlook=outlook(results), savings=saved)
    except StoreError as error:
        raise InputError(str(error)) from None
