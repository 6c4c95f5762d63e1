import asyncio

from hustings.engine.slots import Slots


async def test_slots_go_in_order_and_none_is_lost_to_a_cancelled_waiter():
    slots, served = Slots(1), []

    async def call(number):
        await slots.take()
        served.append(number)
        slots.give_back()

    await slots.take()
    tasks = [asyncio.create_task(call(number)) for number in range(5)]
    await asyncio.sleep(0)
    tasks[0].cancel()  # while it waits
    slots.give_back()
    tasks[1].cancel()  # after it was given the slot, and before it has run
    await asyncio.wait(tasks)
    assert (served, slots.free) == ([2, 3, 4], 1)
