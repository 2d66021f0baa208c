"""Python environments of a trainer's own, into which tests install a project."""

import os
import subprocess
import sys
import sysconfig
import venv

from tests.support.helpers import SUPPORT


def make_environment(folder):
    """Gives its Python and its site-packages. It finds our own packages too, after its own."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "zz_tests.pth").write_text(f"{SUPPORT}\n{sysconfig.get_path('purelib')}\n")
    return folder / "bin/python", packages


def install_editable(python, source, *options):
    """With real setuptools."""
    uv = os.path.join(os.path.dirname(sys.executable), "uv")
    command = [uv, "pip", "install", "--offline", "--no-cache", "--no-build-isolation", "--no-deps", "--python", python]
    subprocess.run([*command, "--editable", source, *options], check=True, capture_output=True)
