"""Faust as its guide has it: an agent that takes one event at a time, and writes it to a table."""

import asyncio
from collections import defaultdict

import faust

from speed.peers.job import Timers, calm_collector, load_model, read_settings, report_cpu


async def main(settings):
    app = faust.App(
        settings.group,
        broker=f"kafka://{settings.broker}",
        store="memory://",
        datadir=f"{settings.folder}/{settings.group}",
        web_enabled=False,
        topic_partitions=settings.partitions,
        topic_disable_leader=True,
        table_standby_replicas=0,
        stream_recovery_delay=0,
        broker_max_poll_records=10_000,
        producer_linger=0.05,
        producer_max_batch_size=500_000,
        loop=asyncio.get_running_loop(),
    )
    raw = {"key_serializer": "raw", "value_serializer": "raw"}
    output = app.topic(settings.scores, **raw)
    table = app.Table("events", changelog_topic=app.topic(settings.changelog, **raw), key_type=bytes, value_type=bytes)
    model = load_model(settings.model)
    # Each event has an entry of its own, so none is ever written twice. The keys of a cascade are listed in memory.
    timers, keys = defaultdict(lambda: Timers(model)), defaultdict(list)

    @app.agent(app.topic(settings.events, **raw))
    async def score_cascades(stream):
        async for received in stream.events():
            if not timers:
                report_cpu()
            own = timers[received.message.partition]
            if event := own.admit(received.value):
                key = f"{event.cascade} {event.id}".encode()
                table[key] = received.value
                keys[event.cascade].append(key)
            if own.is_time():
                for record in own.score(lambda cascade: b"\n".join([table[key] for key in keys[cascade]])):
                    await output.send(key=record.key, value=record.value)

    calm_collector()
    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main(read_settings()))
