"""Loads the Spack recipe with a stand-in for Spack, which records what the recipe declares."""

import runpy
import sys
from types import SimpleNamespace
from unittest import mock

from support import ROOT

RECIPE = ROOT / "deploy/install/spack_repo/profconcat/packages/profconcat/package.py"


class CMakePackage:
    def __init__(self, spec):
        self.spec = SimpleNamespace(satisfies=lambda variant: variant in spec)

    def define(self, name, value):
        if isinstance(value, bool):
            return f"-D{name}:BOOL={'ON' if value else 'OFF'}"
        return f"-D{name}:STRING={';'.join(value)}"


def load():
    """The recipe's class, and the names of its variants."""
    directives = mock.Mock(["depends_on", "extends", "license", "requires", "variant", "version"])
    modules = {
        "spack.package": directives,
        "spack_repo.builtin.build_systems.cmake": sys.modules[__name__],
    }
    with mock.patch.dict(sys.modules, modules):
        package = runpy.run_path(str(RECIPE))["Profconcat"]
    return package, [call.args[0] for call in directives.variant.call_args_list]
