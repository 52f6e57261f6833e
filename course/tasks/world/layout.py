"""One house and one errand: a row of rooms, with the last behind a locked door."""

import random
import zlib
from dataclasses import astuple, dataclass

from course.errors import CourseError, one_of, require_whole
from course.tasks.text import Split

ROOMS = ("kitchen", "hall", "study", "pantry", "lounge", "bedroom", "laundry", "porch")
CONTAINERS = ("drawer", "box", "chest", "basket", "cupboard", "trunk", "locker", "crate")
ITEMS = ("mug", "book", "lamp", "towel", "clock", "vase")
DIRECTIONS = ("west", "east")
MIN_ROOMS = 3
HELD_OUT_ONE_IN = 5


@dataclass(frozen=True)
class Layout:
    """Rooms are numbered towards the door, so the last is the locked one. It holds the item."""

    rooms: tuple[str, ...]
    containers: tuple[str, ...]  # One in each room.
    item: str
    inwards: str  # The direction in which the numbers rise.
    start: int
    key_room: int
    destination: int  # The room whose container the item belongs in.
    chute_room: int

    def __post_init__(self) -> None:
        for name in ("rooms", "containers"):  # A list would make the layout unhashable.
            object.__setattr__(self, name, tuple(getattr(self, name)))
        require_whole("The number of rooms", len(self.rooms), MIN_ROOMS, len(ROOMS))
        if not len(self.rooms) == len(set(self.rooms)) == len(set(self.containers)):
            raise CourseError("Give each room a name of its own, and one container of its own.")
        object.__setattr__(self, "inwards", one_of("direction", self.inwards, DIRECTIONS))
        for name in ("start", "key_room", "destination", "chute_room"):
            require_whole(name, getattr(self, name), 0, self.doorway)

    @property
    def locked_room(self) -> int:
        return len(self.rooms) - 1

    @property
    def doorway(self) -> int:
        """The room from which the door is unlocked."""
        return len(self.rooms) - 2

    @property
    def split(self) -> Split:
        # A checksum, because hash() of a string differs between processes.
        checksum = zlib.crc32(repr(astuple(self)).encode())
        return "held_out" if checksum % HELD_OUT_ONE_IN == 0 else "train"

    def direction(self, origin: int, target: int) -> str:
        """The way from one room to another: "west", "east" or "here"."""
        if origin == target:
            return "here"
        return DIRECTIONS[(target > origin) == (self.inwards == "east")]


def draw_layout(rooms: int, rng: random.Random, split: Split = "train") -> Layout:
    """The key is always further from the door than the start is, so a detour is necessary."""
    split = one_of("split", split, ("train", "held_out"))  # type: ignore[assignment]
    while True:
        key_room, start = sorted(rng.sample(range(rooms - 1), 2))
        layout = Layout(
            rooms=tuple(rng.sample(ROOMS, rooms)),
            containers=tuple(rng.sample(CONTAINERS, rooms)),
            item=rng.choice(ITEMS),
            inwards=rng.choice(DIRECTIONS),
            start=start,
            key_room=key_room,
            destination=rng.randrange(rooms - 1),
            chute_room=rng.randrange(rooms - 1),
        )
        if layout.split == split:
            return layout


# Through the usual `house()`.
SHORTEST_ROUTE = [
    *("go west", "go west", "open box", "take key", "go east", "go east", "unlock door", "go east"),
    *("open trunk", "take book", "go west", "go west", "go west", "open box", "put book in box"),
]


def house(rooms: int = 4, key_room: int = 0) -> Layout:
    """The chapters' house, in which the agent succeeds about as often as in an average one."""
    names = ("pantry", "kitchen", "lounge", "study", "bedroom", "porch", "hall", "laundry")
    containers = ("box", "chest", "drawer", "trunk", "crate", "cupboard", "basket", "locker")
    return Layout(
        names[:rooms],
        containers[:rooms],
        item="book",
        inwards="east",
        start=rooms - 2,
        key_room=key_room,
        destination=0,
        chute_room=rooms - 3,
    )


HOUSES = {20: {"rooms": 4, "horizon": 20}, 32: {"rooms": 8, "horizon": 32}}
