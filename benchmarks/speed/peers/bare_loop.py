"""A stock aiokafka consumer that only decodes. It prints its CPU seconds again at its end."""

import asyncio
import gc

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from speed.peers.job import read_settings, report_cpu


class BareEvent(msgspec.Struct, gc=False):
    """Decodes the fields and checks nothing: not even the time is parsed."""

    cascade: str
    id: str
    kind: str
    time: str
    parent: str | None = None
    author: str | None = None
    text: str | None = None


async def main(settings):
    decode, count = msgspec.json.Decoder(BareEvent).decode_lines, 0
    async with AIOKafkaConsumer(bootstrap_servers=settings.broker, auto_offset_reset="earliest") as consumer:
        consumer.assign([TopicPartition(settings.events, number) for number in range(settings.partitions)])
        gc.freeze()  # or each collection would look through libraries that only the other peers need
        report_cpu()
        while count < settings.records:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                count += len(decode(b"\n".join([record.value for record in records])))
        report_cpu()


if __name__ == "__main__":
    asyncio.run(main(read_settings()))
