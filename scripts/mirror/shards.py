"""Turns a subdir's repodata into sharded repodata (CEP 16)."""

import hashlib
from collections import defaultdict
from typing import Any

import msgpack
import zstandard

INDEX = "repodata_shards.msgpack.zst"
_SECTIONS = ("packages", "packages.conda")


def _packed(record: dict[str, Any]) -> dict[str, Any]:
    return record | {key: bytes.fromhex(record[key]) for key in ("sha256", "md5") if key in record}


def sharded_files(repodata: dict[str, Any]) -> dict[str, bytes]:
    """Each file by its path in the subdir. The index comes last, after all that it names."""
    shards: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"packages": {}, "packages.conda": {}, "removed": []}
    )
    for section in _SECTIONS:
        for filename, record in repodata.get(section, {}).items():
            shards[record["name"]][section][filename] = _packed(record)
    for ending, records in repodata.get("v3", {}).items():
        for stem, record in records.items():
            newer = shards[record["name"]].setdefault("v3", {})
            newer.setdefault(ending, {})[stem] = _packed(record)
    for filename in repodata.get("removed", []):
        if (name := filename.rsplit("-", 2)[0]) in shards:
            shards[name]["removed"].append(filename)

    files, digests = {}, {}
    for name, shard in shards.items():
        content = zstandard.compress(msgpack.packb(shard))
        digests[name] = hashlib.sha256(content).digest()
        files[f"shards/{digests[name].hex()}.msgpack.zst"] = content
    info = {"base_url": "./", "shards_base_url": "./shards/", **repodata.get("info", {})}
    index = {"version": 1, "info": info, "shards": digests}
    return files | {INDEX: zstandard.compress(msgpack.packb(index))}
