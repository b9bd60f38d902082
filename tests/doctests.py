"""Running the examples of the manual and of docstrings, which show float64 as the default float."""

import doctest
import math
import re

from tests.device_needs import lacks_float64

_NUMBER = re.compile(r"(?<![\w.])(\d+\.\d*(?:e[-+]\d+)?)")


class _SingleChecker(doctest.OutputChecker):
    """Expects float32 where float64 is shown, with the digits that float32 has."""

    def check_output(self, want, got, optionflags):
        if super().check_output(want, got, optionflags):
            return True
        want = want.replace("float64", "float32").replace("complex128", "complex64")
        wanted, found = (_NUMBER.split(text) for text in (want, got))
        words = [["".join(x.split()) for x in parts[::2]] for parts in (wanted, found)]
        numbers = zip(map(float, wanted[1::2]), map(float, found[1::2]), strict=False)
        return words[0] == words[1] and all(math.isclose(*x, rel_tol=1e-6) for x in numbers)


def assert_examples_hold(text, names, title):
    """Run the examples in `text`, which must have some, with the global `names`."""
    examples = doctest.DocTestParser().get_doctest(text, names, title, title, 0)
    outcome = doctest.DocTestRunner(_SingleChecker() if lacks_float64() else None).run(examples)
    assert outcome.attempted > 0
    assert outcome.failed == 0
