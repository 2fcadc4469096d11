"""The dearest kind of bot to serve: it mirrors all of RAM, and is asked on every frame."""

import json
import sys

regions = json.loads(input())["regions"]
ram = [bytearray(r["size"]) for r in regions]
print(json.dumps({"type": "ready", "ram": [{"region": r["name"]} for r in regions]}), flush=True)
for line in sys.stdin:
    frame = json.loads(line)
    for index, offset, digits in frame["ram"]:
        ram[index][offset : offset + len(digits) // 2] = bytes.fromhex(digits)
    buttons = [["start"], [], ["a"], [], ["a"], ["right"], ["right", "a"], ["left", "b"]][frame["frame"] // 20 % 8]
    print(json.dumps({"type": "act", "buttons": buttons}), flush=True)
