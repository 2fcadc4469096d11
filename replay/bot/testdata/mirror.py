"""A bot that reports all that it is shown, as the question of a decision."""

import base64
import hashlib
import json
import sys


def ask(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)
    return json.loads(sys.stdin.readline() or sys.exit())


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


start = json.loads(input())
region = start["regions"][0]
facts = [start["protocol"], start["seed"], start["meta"]["k"], base64.b64decode(start["attachments"]["map"]).hex()]
facts += [start["machine"], start["frame_rate"], len(start["buttons"]), region["name"]]
meta = {"start": " ".join(map(str, facts)), "rebuilt": 0}
ram = [bytearray(region["size"]), bytearray(8)]

frame = ask("ready", ram=[{"region": region["name"]}, {"address": 64, "size": 8}], picture=True)
while True:
    for index, offset, digits in frame["ram"]:
        ram[index][offset : offset + len(digits) // 2] = bytes.fromhex(digits)
    picture = frame["picture"] if frame["frame"] % 2 else ask("look")["picture"]
    meta["rebuilt"] += not frame["live"]
    if "seed" in frame:
        meta["changed"] = f"{frame['frame']} {frame['seed']} {frame['meta']}"
    seen = [frame["frame"], "live" if frame["live"] else "past", digest(b"".join(ram))]
    seen += [f"{picture['width']}x{picture['height']}", digest(base64.b64decode(picture["rgb"])), ",".join(frame["human"])]
    if ask("offer", question=" ".join(map(str, seen)))["type"] == "decide":
        ask("pick")
    frame = ask("act", buttons=["right", "a"], meta=meta)
