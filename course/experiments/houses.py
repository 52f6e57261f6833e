"""The houses of the text world in which the chapters meet the agent."""

from course.tasks import Layout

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
