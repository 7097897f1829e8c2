import subprocess
import sys

SCRIPT = """
import sys
sys.modules["matplotlib"] = None
import pdlogit
plots = pdlogit.datasets.study_hours().glm.logit("passed ~ hours").plot
for name in sorted({name for name in dir(plots) if name[0] != "_"} - {"path", "group_effects"}):
    try:
        getattr(plots, name)(*["hours"] * (name in ("effect", "classification")))
    except ImportError as error:
        print(isinstance(error, pdlogit.GlmError) and "pdlogit[plot]" in str(error))
"""


def test_every_plot_names_the_extra():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout.split() == ["True"] * 9, run.stderr
