"""Writes three events, and is refused two, with the client that was generated from the OpenAPI document."""
# mypy: disable-error-code="import-not-found"

import sys
from datetime import UTC, datetime
from io import BytesIO

from wolfram_client import AuthenticatedClient
from wolfram_client.api.events import batch_create_events, create_event, validate_event
from wolfram_client.models import CloudEvent
from wolfram_client.types import File

url, token = sys.argv[1:]
client = AuthenticatedClient(url, token, raise_on_unexpected_status=True)
good = CloudEvent(specversion="1.0", id="1", source="/a", type_="t", time=datetime.now(UTC), data={"celsius": 21.5})
bad = CloudEvent(specversion="1.0", id=" ", source="/a", type_="t")

assert create_event.sync(client=client, body=good).name == "events/%2Fa:1"
attributes = {"ce_specversion": "1.0", "ce_id": "2", "ce_source": "/a", "ce_type": "t"}
assert create_event.sync(client=client, body=File(BytesIO(b"\0\xff")), **attributes).name == "events/%2Fa:2"

written, refused = batch_create_events.sync(client=client, body=[good, bad]).entries
assert (written.event.id, written.error, refused.event, refused.error.code) == ("1", None, None, 400)

assert [validate_event.sync(client=client, body=event).valid for event in (good, bad)] == [True, False]
assert create_event.sync(client=AuthenticatedClient(url, "junk"), body=good).error.status == "UNAUTHENTICATED"
