import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isaac_tune.arithmetic import Expression, ExpressionError

NAMES = {"n": 64, "agent.horizon": 16, "Loss / value": 0.5, "act": "elu"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("n * agent.horizon // 4", 256),
        ("1 - {Loss / value}", 0.5),
        ("[n] * 2 + [8]", [64, 64, 8]),
        ("divisor(n * 3, 100)", 96),
        ("2 < n <= 64 and act in ['elu', 'relu']", True),
        ("0 if n == 64 else 1 / 0", 0),
        ("max(1, round(log2(n)))", 6),
    ],
)
def test_values(source, value):
    assert repr(Expression(source).evaluate(NAMES)) == repr(value)


@pytest.mark.parametrize(
    "source",
    [
        "9**9**9",
        "[0] * 10**9",
        "[[0] * 999] * 999",
        "'a' * 99",
        "__import__('os')",
        "(1).real",
        "lambda: 1",
        "2^3",
        "1/0",
        "(-1)**.5",
        "-" * 900 + "1",
        "1+" * 600 + "1",
    ],
    ids=lambda source: source[:20],
)
def test_what_is_not_small_plain_arithmetic_is_refused(source):
    with pytest.raises(ExpressionError):
        Expression(source).evaluate(NAMES)


@given(
    st.recursive(
        st.integers(-99, 99).map(str) | st.just("n"),
        lambda inner: st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner).map(
            lambda parts: f"({' '.join(parts)})"
        ),
        max_leaves=8,
    )
)
def test_agrees_with_python(source):
    try:
        expected = eval(source, {"n": 64})
    except ZeroDivisionError:
        with pytest.raises(ExpressionError):
            Expression(source).evaluate(NAMES)
    else:
        assert Expression(source).evaluate(NAMES) == expected


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from([*"()[]{},.-+*/%<'9 n", "**", "1e308", "sum(", "int(", "round(", " if ", " else ", "act"])
    ).map("".join)
)
def test_any_text_gives_a_plain_value_or_our_error(source):
    with contextlib.suppress(ExpressionError):
        assert isinstance(Expression(source).evaluate(NAMES), int | float | str | list | None)


@pytest.mark.parametrize("x", [0, 0.5, None, "", "elu"])
@pytest.mark.parametrize("source", ["x or 0.001", "x and 2", "x and 0 or 3"])
def test_and_and_or_give_an_operand_as_in_python(source, x):
    assert repr(Expression(source).evaluate({"x": x})) == repr(eval(source))
