// Names with namespaces and templates, exceptions, and OpenMP's threads.
#include "burn.h"

#include <stdexcept>

namespace mesh {
template <typename Cell> struct Grid {
    KEPT void refine(int, const Cell &) const { BURN(0.1); }
};

template <typename Cell> KEPT const Grid<Cell> *coarsen(Cell) { BURN(0.1); return nullptr; }

KEPT void fail() { throw std::runtime_error("no"); }

KEPT void smooth() {
#pragma omp parallel num_threads(2)
    BURN(0.1);
}
} // namespace mesh

int main(int argc, char **) {
    mesh::Grid<double>().refine(1, 2.0);
    mesh::coarsen(1U);
    mesh::smooth();
    if (argc > 1)
        mesh::fail();
    while (cpu_seconds() < 0.8) {
        try {
            mesh::fail();
        } catch (const std::exception &) {
        }
    }
}
