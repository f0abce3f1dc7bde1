"""Prints the slices and arrows of a Perfetto trace as JSON.

The trace is decoded with Perfetto's own message definitions, and has to keep the rules of track
events: https://perfetto.dev/docs/reference/synthetic-track-event
"""

import json
import sys
from typing import Any

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

Event = protos.TrackEvent
Packet = protos.TracePacket
Record = dict[str, Any]
TABLES = ("event_categories", "event_names", "debug_annotation_names")


def load(path: str) -> Any:
    trace = protos.Trace()
    with open(path, "rb") as file:
        trace.ParseFromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "some fields are not Perfetto's"
    return trace


def describe_track(track: Any, tracks: dict[int, Record]) -> Record:
    assert track.uuid != 0
    if track.HasField("process"):
        labels = list(track.process.process_labels)
        return {"pid": track.process.pid, "tid": 0, "track": "", "labels": labels}
    if track.HasField("thread"):
        thread = track.thread
        return {"pid": thread.pid, "tid": thread.tid, "track": thread.thread_name}
    return {"pid": tracks[track.parent_uuid]["pid"], "tid": 0, "track": track.name}


def resolve(event: Any, names: dict[str, dict[int, str]]) -> Record:
    record: Record = {"args": {}}
    if event.type != Event.TYPE_SLICE_END:
        (category,) = event.category_iids
        record["category"] = names["event_categories"][category]
        record["name"] = names["event_names"][event.name_iid]
    for annotation in event.debug_annotations:
        name = names["debug_annotation_names"][annotation.name_iid]
        assert name not in record["args"]
        record["args"][name] = getattr(annotation, annotation.WhichOneof("value"))
    return record


def events_of(trace: Any, tracks: dict[int, Record]) -> list[tuple[int, Any, Record]]:
    """The events in time order. Tracks and interned names have to precede their use."""
    sequences: dict[int, dict[str, dict[int, str]]] = {}
    events = []
    for packet in trace.packet:
        sequence = packet.trusted_packet_sequence_id
        assert sequence != 0
        if packet.sequence_flags & Packet.SEQ_INCREMENTAL_STATE_CLEARED:
            sequences[sequence] = {table: {} for table in TABLES}
        if packet.HasField("interned_data"):
            for table, known in sequences[sequence].items():
                for entry in getattr(packet.interned_data, table):
                    assert entry.iid != 0 and entry.iid not in known
                    assert isinstance(entry.name, str), "a name is not UTF-8"
                    known[entry.iid] = entry.name
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            tracks[track.uuid] = describe_track(track, tracks)
        if packet.HasField("track_event"):
            assert packet.sequence_flags & Packet.SEQ_NEEDS_INCREMENTAL_STATE
            event = packet.track_event
            record = resolve(event, sequences[sequence]) | tracks[event.track_uuid]
            events.append((packet.timestamp, event, record))
    return sorted(events, key=lambda event: event[0])


def slices_of(events: list[tuple[int, Any, Record]]) -> tuple[list[Record], int]:
    """Pairs beginnings with ends, and the two ends of each arrow. Counts what never ends."""
    slices: list[Record] = []
    stacks: dict[int, list[int]] = {}
    arrows: dict[int, int] = {}
    for time, event, record in events:
        stack = stacks.setdefault(event.track_uuid, [])
        if event.type == Event.TYPE_SLICE_END:
            ended = slices[stack.pop()]
            assert not ended["args"].keys() & record["args"].keys()
            ended["args"] |= record["args"]
            ended["end"] = time
            continue
        record |= {"start": time, "end": time, "parent": stack[-1] if stack else None}
        for flow in event.flow_ids:
            assert flow not in arrows
            arrows[flow] = len(slices)
        for flow in event.terminating_flow_ids:
            record["arrow_from"] = arrows.pop(flow)
        if event.type == Event.TYPE_SLICE_BEGIN:
            stack.append(len(slices))
        else:
            assert event.type == Event.TYPE_INSTANT
        slices.append(record)
    return slices, sum(map(len, stacks.values()))


def main() -> None:
    tracks: dict[int, Record] = {}
    slices, open_slices = slices_of(events_of(load(sys.argv[1]), tracks))
    labels = [label for track in tracks.values() for label in track.get("labels", [])]
    print(json.dumps({"labels": labels, "slices": slices, "open_slices": open_slices}))


if __name__ == "__main__":
    main()
