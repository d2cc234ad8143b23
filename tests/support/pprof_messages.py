"""Builds pprof messages by hand."""


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def integers(*values):
    """A message whose fields 1, 2, ... are `values`."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class Message:
    def __init__(self, *types):
        self.strings = [""]
        self.fields = [field(1, integers(*map(self.text, kind.split("/")))) for kind in types]
        self.ids = {}

    def text(self, text):
        if text not in self.strings:
            self.strings.append(text)
        return self.strings.index(text)

    def location(self, frame):
        """`frame` is "name" or "name:line". Ids are sparse and fall."""
        if frame not in self.ids:
            own = self.ids[frame] = 2**40 - 7 * len(self.ids)
            name, _, line = frame.partition(":")
            self.fields.append(field(5, integers(own, self.text(name), 0, self.text("a.go"), 1)))
            self.fields.append(field(4, integers(own, 0, 0, integers(own, int(line or 0)))))
        return self.ids[frame]

    def sample(self, stack, *values, **labels):
        """The innermost location has a field of its own, and the others are packed."""
        ids = [self.location(frame) for frame in reversed(stack.split())]
        content = field(1, ids[0]) + field(1, b"".join(map(varint, ids[1:]))) if ids else b""
        content += b"".join(field(2, value) for value in values)
        for key, value in labels.items():
            rest = (0, value) if isinstance(value, int) else (self.text(value),)
            content += field(3, integers(self.text(key), *rest))
        self.fields.append(field(2, content))
        return self

    def __bytes__(self):
        return b"".join(self.fields + [field(6, text.encode()) for text in self.strings])


def simple():
    return Message("cpu/nanoseconds").sample("main f", 5).sample("main", 2)


def signed(ranks):
    """As a merge of `ranks` opens: with its strings, of which the second is the signature."""
    message = Message()
    message.text(f"profconcat/1 ranks={','.join(map(str, ranks))}")
    message.fields.append(field(1, integers(message.text("cpu"), message.text("ns"))))
    message.sample("main", 2)
    return b"".join([field(6, text.encode()) for text in message.strings] + message.fields)
