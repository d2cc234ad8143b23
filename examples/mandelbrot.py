"""Measures the area of the Mandelbrot set, with the rows of the picture shared among MPI ranks.

    mpirun -n 2 python -m profconcat mandelbrot.py

The rows are shared out badly. The tutorial finds the slow rank, and fixes `my_rows`.
"""

from __future__ import annotations

from mpi4py import MPI

ROWS, COLUMNS = 240, 600
PIXEL = 1.2 / ROWS  # the picture is the upper half of the set, which is symmetric
ITERATIONS = 250


def my_rows(rank: int, size: int) -> range:
    return range(rank * ROWS // size, (rank + 1) * ROWS // size)


def count_inside(row: int) -> int:
    inside = 0
    for column in range(COLUMNS):
        point = complex(column * PIXEL - 2, row * PIXEL)
        z = 0j
        for _ in range(ITERATIONS):
            z = z * z + point
            if z.real * z.real + z.imag * z.imag > 4:
                break
        else:
            inside += 1
    return inside


def main(comm: MPI.Intracomm) -> None:
    inside = sum(count_inside(row) for row in my_rows(comm.rank, comm.size))
    area = 2 * comm.allreduce(inside) * PIXEL**2
    if comm.rank == 0:
        print(f"area {area:.3f}")


if __name__ == "__main__":
    main(MPI.COMM_WORLD)
