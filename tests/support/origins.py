"""Makes dumps that say where they are from, as the writers' do."""

import daemons


def line(rank, job="new", size=4, start=2000, final=1, pid=100, age=1.5, more=""):
    return (
        f"#profconcat/1 job={job} size={size} rank={rank} host=node{rank // 2} pid={pid} "
        f"start={start} seconds={age} final={final}{more}"
    )


def signed(rank, seconds=1, **origin):
    return daemons.body(work=seconds) + f"\n{line(rank, **origin)}\n".encode()


def write(path, rank, seconds=1, **origin):
    path.parent.mkdir(parents=True, exist_ok=True)
    daemons.replace(path, signed(rank, seconds, **origin))


def write_job(folder, ranks, seconds=1, **origin):
    for rank in ranks:
        write(folder / f"prof.{rank}", rank, seconds, **origin)


def write_beside(path, rank, samples=1, **origin):
    path.parent.mkdir(parents=True, exist_ok=True)
    daemons.replace(path.with_name(f".{path.name}.origin"), f"{line(rank, **origin)}\n".encode())
    daemons.replace(path, f"main;work {samples}\n".encode())
