"""Exact derivatives of expressions, as further expressions."""

from collections.abc import Iterable, Mapping

import numpy as np

from tokenwalk.expressions.functions import sigmoid
from tokenwalk.expressions.value import ELEMENTWISE, Untraceable, Value, constant, dot, matvec, ordered, rebuild, spread

_DIFFERENCE_STEP = 1e-5


def _scaled(value: Value, position: int, change: Value) -> Value:
    """`change` times the partial derivative of an elementwise operation by one of its arguments."""
    x, other = value.args[position], value.args[-1 - position]
    match value.op, position:
        case ("add", _) | ("subtract", 0):
            return change
        case ("subtract", 1) | ("negative", _):
            return -change
        case "multiply", _:
            return change * other
        case "divide", 0:
            return change / other
        case "divide", 1:
            return -(change * (value / x))
        case "power", 0:
            return change * (other * x ** (other - 1))
        case "power", 1:
            return change * (value * np.log(other))
        case "exp", _:
            return change * value
        case "log", _:
            return change / x
        case "sqrt", _:
            return change / (2 * value)
        case "sin", _:
            return change * np.cos(x)
        case "cos", _:
            return -(change * np.sin(x))
        case "sigmoid", _:
            return change * (value * (1 - value))
        case "softplus", _:
            return change * sigmoid(x)
        case "absolute", _:
            return change * np.sign(x)
        case "where", 1 | 2:
            return np.where(value.args[0], *((change, 0) if position == 1 else (0, change)))  # type: ignore[return-value]
    return constant(0)


def directional(outputs: Iterable[Value], direction: Mapping[Value, Value]) -> list[Value]:
    """How `outputs` change when each key of `direction` moves along its value."""
    outputs = list(outputs)
    change = dict(direction)
    for value in ordered(outputs, lambda value: value in direction):
        moving = [(position, change[arg]) for position, arg in enumerate(value.args) if not change[arg].is_constant(0)]
        total = constant(0, value.width)
        if value.op == "call" and moving:
            total = _difference(value, dict(moving))
        elif value.op != "lookup":
            for position, step in moving:
                if value.op in ELEMENTWISE:
                    total += _scaled(value, position, step)
                else:  # linear in each argument
                    total += rebuild(value, (*value.args[:position], step, *value.args[position + 1 :]))
        change[value] = total
    return [change[output] for output in outputs]


def _difference(call: Value, moving: dict[int, Value]) -> Value:
    """A central difference, for a function that could not be traced."""
    size = np.sqrt(sum((call.args[position] @ call.args[position] for position in moving), constant(1)))
    speed = np.sqrt(sum((step @ step for step in moving.values()), constant(0)))
    length = _DIFFERENCE_STEP * size / np.where(speed > 0, speed, 1)
    ahead, behind = (
        rebuild(call, tuple(arg + side * moving[at] if at in moving else arg for at, arg in enumerate(call.args)))
        for side in (length, -length)
    )
    return (ahead - behind) / (2 * length)


def gradient(output: Value, point: Value) -> Value:
    """The gradient of a number by the vector `point`."""
    needed = ordered([output])
    varying = {point}
    for value in needed:
        if any(arg in varying for arg in value.args):
            varying.add(value)
    pull = {output: constant(1)}
    for value in reversed(needed):
        for position, arg in enumerate(value.args):
            if value in pull and arg in varying and value is not point:
                pull[arg] = pull.get(arg, constant(0)) + _pulled(value, position, pull[value])
    return spread(pull.get(point, constant(0)), point.width)


def _pulled(value: Value, position: int, pull: Value) -> Value:
    arg = value.args[position]
    if value.op in ELEMENTWISE:
        share = spread(_scaled(value, position, pull), value.width)
        return share if arg.width == value.width else dot(share, constant(1, share.width))
    if value.op == "dot":
        return pull * value.args[1 - position]
    if value.op == "matvec":
        return matvec(value.data.array.transpose(0, 2, 1), value.args[0], pull)
    if value.op == "part":
        return matvec(np.eye(arg.width, value.width, -int(value.args[1].data))[None], 0, pull)
    raise Untraceable(f"the derivative of {value.op}")
