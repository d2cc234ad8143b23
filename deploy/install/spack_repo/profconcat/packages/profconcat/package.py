from pathlib import Path

from spack.package import depends_on, extends, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage

# For each optional library of cmake/Dependencies.cmake: Spack's package, and what it gives.
OPTIONAL = {
    "mpi": ("mpi@3:", "Merge under mpirun or srun"),
    "zstd": ("zstd", "Read zstd files"),
    "lz4": ("lz4", "Read compressed memray captures"),
    "libdeflate": ("libdeflate", "Read small gzip files faster"),
    "microhttpd": ("libmicrohttpd+https", "Serve profiles over HTTP"),
    "sqlite": ("sqlite", "Keep the daemon's runs on disk"),
    "curl": ("curl", "Query a daemon and push to it"),
    "libdw": ("elfutils", "Name the functions of native programs"),
}


class Profconcat(CMakePackage):  # type: ignore[misc]
    """Profiles every rank of an MPI job, adds the dumps up and finds the slow rank."""

    git = Path(__file__).resolve().parents[6].as_uri()  # the checkout that holds this recipe

    license("MIT")

    version("main", branch="main")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")  # for its runtime's demangler
    depends_on("cmake@3.18:", type="build")
    depends_on("msgpack-c", type="build")
    depends_on("xxhash@0.8:", type="build")
    depends_on("libuv")
    depends_on("pcre2")
    depends_on("zlib-api")

    for _name, (_package, _description) in OPTIONAL.items():
        variant(_name, default=True, description=_description)
        depends_on(_package, when=f"+{_name}")

    variant("python", default=True, description="Build the Python package")
    extends("python", when="+python")
    depends_on("python@3.9:", when="+python", type=("build", "link", "run"))

    def cmake_args(self) -> "list[str]":  # quoted, since Spack runs on Python 3.6
        without = [name for name in OPTIONAL if self.spec.satisfies(f"~{name}")]
        return [
            self.define("PROFCONCAT_WITHOUT", without),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_Python3", self.spec.satisfies("~python")),
        ]
