"""Makes the posts of libraries.py with requests."""
# mypy: disable-error-code="import-not-found, import-untyped"

import json
import sys
from pathlib import Path

import requests

connections: list[object] = []
sys.addaudithook(lambda event, details: connections.append(details[1]) if event == "socket.connect" else None)

session = requests.Session()
session.trust_env = False
for post in json.load(sys.stdin):
    connections.clear()
    body = Path(post["file"]).read_bytes()
    data = (body[start : start + 65536] for start in range(0, len(body), 65536)) if post["chunked"] else body
    try:
        response = session.post(post["url"], headers=post["headers"], data=data, timeout=30)
        print(json.dumps([response.status_code, len(connections), response.text]))
    except requests.RequestException as error:
        print(json.dumps([0, len(connections), repr(error)]))
