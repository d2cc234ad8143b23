"""Small files in callgrind's format."""

HEADER = "# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\ncmd:  ./app\n"

# main calls solve, which has inlined code and calls itself, and both call a library's copy.
SIMPLE = f"""{HEADER}
positions: instr line
events: Ir Dr
summary: 1000 70

ob=(1) /srv/app
fl=(1) app.c
fn=(1) main
0x1100 3 100 10
cfn=(2) solve
calls=2 0x1200 9
+4 +1 800 50
cob=(2) /lib/libc.so.6
cfi=(2) ???
cfn=(3) copy
calls=1 0x10 0
* * 100 10

fn=(2)
0x1200 9 200
fi=(3) inline.h
+2 -7 150 20
jump=5 +8 *
* *
fe=(1)
cfn=(4) solve'2
calls=6 -2 9
+2 +8 450 30

fn=(4)
0x1200 9 150
cob=(2)
cfi=(2)
cfn=(3)
calls=3 0x10 0
+9 11 300 30

ob=(2)
fl=(2)
fn=(3)
0x10 0 400 40

totals: 1000 70
"""

CACHEGRIND = """desc: I1 cache: 32768 B, 64 B, 8-way associative
cmd: ./app
events: Ir I1mr
fl=app.c
fn=main
3 7 1
4 5 .
summary: 12 1
"""


def of_graph(own: dict[str, int], calls: dict[tuple[str, str], int]) -> str:
    """From each function's own cost, and the inclusive cost of each call."""
    lines = ["events: Ir"]
    for name, cost in own.items():
        lines += [f"fn={name}", f"1 {cost}"]
        for (caller, callee), inclusive in calls.items():
            lines += [f"cfn={callee}", "calls=1 1", f"2 {inclusive}"] * (caller == name)
    return "\n".join(lines) + "\n"
