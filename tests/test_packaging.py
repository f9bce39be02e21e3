import subprocess
import sys
import tomllib
from pathlib import Path

import causalsym

ROOT = Path(__file__).parents[1]


def test_the_package_list_matches_the_folders():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    files = [*ROOT.glob("causalsym/**/*.py"), *ROOT.glob("causalsym/**/*.txt")]
    folders = [path.parent.relative_to(ROOT) for path in files]
    expected = {".".join(folder.parts) for folder in folders} | {"causalsym_grammar"}
    assert set(settings["tool"]["setuptools"]["packages"]) == expected


def test_every_public_name_resolves_and_is_documented():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in causalsym.__all__:
        assert getattr(causalsym, name).__name__ == name
        assert name in reference


def test_a_verdict_loads_no_heavy_library():
    script = (
        "import sys, causalsym as cs\n"
        "cs.identify('X -> Z -> Y; X -> Y', 'NDE(x, x*; Y)').estimand.latex()\n"
        "print(*sorted({'sympy', 'networkx', 'numpy', 'narwhals'} & sys.modules.keys()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == ""
