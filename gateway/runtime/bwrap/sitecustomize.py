"""Has certifi give the task's roots, in any virtual environment, and then steps aside.

outgate puts this file on the PYTHONPATH of a sandbox whose TLS it inspects.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)
BUNDLE = os.path.join(os.path.dirname(FOLDER), "ca-bundle.pem")


def contents():
    with open(BUNDLE) as bundle:
        return bundle.read()


class CertifiFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "certifi":
            return None
        from importlib.machinery import PathFinder
        spec = PathFinder.find_spec(name, path)
        execute = spec and getattr(spec.loader, "exec_module", None)

        def execute_and_amend(module):
            execute(module)
            for each in module, sys.modules.get("certifi.core", module):
                each.where, each.contents = lambda: BUNDLE, contents

        # A zip file has one loader for all its modules.
        if not execute or getattr(spec.loader, "name", None) != name:
            return None
        spec.loader.exec_module = execute_and_amend
        return spec


if sys.version_info >= (3, 4):
    sys.meta_path.insert(0, CertifiFinder)
    sys.path[:] = [each for each in sys.path if each != FOLDER]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
