#!/usr/bin/env python3
"""A curious bot for any game. It needs only Python's standard library.

    replay-probe record run --rom game.nes --bot 'python3 bot.py' --seed 1 --frames 3600

It tries one move after another, and comes to favour those that bring values to
RAM that it has not seen there before. All its chance comes from the seed, so
reel can rebuild it at any frame. docs/bots.md has the messages.
"""

import base64
import hashlib
import json
import random
import sys
import zlib

WATCHED = 32768  # bytes of each region, at most
MOVES_PER_PLAN = 40
BORED_AFTER = 12  # moves that found nothing new
PLANS = ["press on", "wander"]


def send(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit()  # the run is over
    return json.loads(line)


def decide(question, options):
    """Choose among options in a way that need not be repeatable."""
    send("offer", question=question, options=options)
    message = receive()
    if message["type"] == "decide":
        # Ask a language model here, and take your time. A rebuild never comes this
        # way, so leave the bot's state alone, its random numbers included.
        send("pick", pick=zlib.crc32(question.encode()) % len(options), note="a hunch")
        message = receive()
    return options[message["pick"]]


class Bot:
    def __init__(self, start):
        self.buttons = start["buttons"]
        self.ranges = [{"region": r["name"], "size": min(r["size"], WATCHED)} for r in start["regions"]]
        self.ram = [bytearray(r["size"]) for r in self.ranges]
        directions = [[], ["up"], ["down"], ["left"], ["right"]]
        actions = [[], ["a"], ["b"], ["a", "b"], ["y"]]
        self.moves = [d + a for d in directions for a in actions if all(b in self.buttons for b in d + a)]

        # All that changes from here on is saved.
        self.random = random.Random(start["seed"])
        self.worth = [1.0] * len(self.moves)
        self.seen = set()
        self.count = self.move = self.bored = 0
        self.plan = PLANS[0]

    def look(self, changes):
        """Take in the changes to RAM, and count the pages that look new."""
        for index, offset, digits in changes:
            data = bytes.fromhex(digits)
            self.ram[index][offset : offset + len(data)] = data
        known = len(self.seen)
        for index, ram in enumerate(self.ram):
            view = memoryview(ram)
            for at in range(0, len(ram), 512):
                # Few enough kinds of page that a mere counter soon stops being news.
                self.seen.add((index * WATCHED + at) // 512 * 32 + zlib.crc32(view[at : at + 512]) % 32)
        return len(self.seen) - known

    def act(self, frame):
        if "seed" in frame:  # the user has resumed with another
            self.random.seed(frame["seed"])
        news = self.look(frame["ram"])
        self.worth[self.move] += (min(news, 8) - self.worth[self.move]) / 4
        self.bored = 0 if news else self.bored + 1

        meta = {}
        if self.count % MOVES_PER_PLAN == 0:
            self.plan = decide(f"I have seen {len(self.seen)} things. What now?", PLANS)
            meta = {"seen": len(self.seen)}
        self.count += 1

        if frame["human"]:
            return {"buttons": frame["human"], "meta": meta}
        if "start" in self.buttons and (self.bored >= BORED_AFTER or self.count == 12):
            self.bored = 0  # it may be at a title screen, or paused
            return {"buttons": ["start"], "hold": 4, "meta": meta}
        weights = [0.2 + w for w in self.worth] if self.plan == "press on" else None
        self.move = self.random.choices(range(len(self.moves)), weights)[0]
        return {"buttons": self.moves[self.move], "hold": self.random.randint(4, 20), "meta": meta}

    def save(self):
        state = [self.random.getstate(), self.worth, sorted(self.seen), self.count, self.move, self.bored, self.plan]
        return version() + json.dumps(state).encode()

    def load(self, data):
        """Refuse what another version saved: reel then rebuilds this one from the start."""
        if not data.startswith(version()):
            return False
        generator, self.worth, seen, self.count, self.move, self.bored, self.plan = json.loads(data[len(version()) :])
        self.random.setstate((generator[0], tuple(generator[1]), generator[2]))
        self.seen = set(seen)
        return True


def version():
    with open(__file__, "rb") as source:
        return hashlib.sha256(source.read()).digest()


def main():
    bot = Bot(receive())
    send("ready", ram=bot.ranges, saves=True)
    while True:
        message = receive()
        if message["type"] == "frame":
            send("act", **bot.act(message))
        elif message["type"] == "save":
            send("saved", data=base64.b64encode(bot.save()).decode())
        elif message["type"] == "load":
            send("loaded", refused=not bot.load(base64.b64decode(message["data"])))


if __name__ == "__main__":
    main()
