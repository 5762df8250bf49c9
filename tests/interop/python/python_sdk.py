"""`send` sends every case to the service in both modes; `read` prints the topic as the Python SDK reads it."""

# mypy: disable-error-code="import-not-found"
import base64
import json
import sys
from datetime import datetime
from os import environ
from pathlib import Path
from urllib.request import Request, urlopen

from cloudevents.core.bindings import http, kafka
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka import Consumer, TopicPartition


def send() -> None:
    for mode, encode in (("binary", http.to_binary_event), ("structured", http.to_structured_event)):
        for case in json.loads(Path(environ["CASES"]).read_bytes()):
            attributes = {name: case[name] for name in ("subject", "dataschema", "datacontenttype") if name in case}
            attributes |= case.get("extensions", {})
            attributes |= {"id": f"python-{mode}-{case['name']}", "source": "/interop", "type": "com.example.interop"}
            attributes |= {"specversion": "1.0", "time": datetime.fromisoformat(environ["EVENT_TIME"])}
            data = base64.b64decode(case["base64"]) if "base64" in case else case.get("json", case.get("text"))
            message = encode(CloudEvent(attributes, data))
            headers = {**message.headers, "authorization": f"Bearer {environ['WOLFRAM_TOKEN']}"}
            # Given even an empty body, urllib would add a content type of its own.
            url, body = f"{environ['WOLFRAM_URL']}/v1/events", message.body or None
            urlopen(Request(url, body, headers, method="POST")).close()


def read() -> None:
    consumer = Consumer({"bootstrap.servers": environ["KAFKA_BOOTSTRAP_SERVERS"], "group.id": "interop"})
    partition = TopicPartition(environ["KAFKA_TOPIC"], 0, 0)
    consumer.assign([partition])
    for record in consumer.consume(consumer.get_watermark_offsets(partition)[1], timeout=60):
        # With a key, the SDK would add a partitionkey extension that the event never had.
        event = kafka.from_kafka_event(kafka.KafkaMessage(dict(record.headers()), None, record.value() or b""))
        line = {name: str(value) for name, value in event.get_attributes().items()}
        if isinstance(data := event.get_data(), bytes):
            line["data_base64"] = base64.b64encode(data).decode()
        elif data is not None:
            line["data"] = data
        print(json.dumps(line))
    consumer.close()


{"send": send, "read": read}[sys.argv[1]]()
