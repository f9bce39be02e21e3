"""Interned immutable nodes, and walks over them that use no call stack.

Two nodes with equal fields are one object, so equality and hashing cost nothing and equal
subterms are shared. A node's hash is its address: never let the order of a set of nodes reach
the output.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar, cast, dataclass_transform
from weakref import ref

T = TypeVar("T")
N = TypeVar("N", bound="Node")

Recursion = Generator[Any, Any, T]
"""A recursive function that writes each call as `result = yield call(...)`; see `run`."""


class cached_field(Generic[T]):
    """A `cached_property` without the lock that makes its first use slow before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, node: Any, owner: Any = None) -> T:
        if node is None:
            return self  # type: ignore[return-value]
        value = node.__dict__[self._compute.__name__] = self._compute(node)
        return value


class Memo(dict[Any, T]):
    """A map that computes the value of a key when it is first looked up."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __missing__(self, key: Any) -> T:
        value = self[key] = self._compute(key)
        return value


class _Entry(ref[Any]):
    """A weak reference to an interned node, with its key. A `WeakValueDictionary` is slower."""

    __slots__ = ("key",)
    key: tuple[Any, ...]


_interned: dict[tuple[Any, ...], _Entry] = {}


def _forget(entry: _Entry, interned: dict[tuple[Any, ...], _Entry] = _interned) -> None:
    """Drop the entry of a dead node, unless an equal node has taken its place."""
    if (key := entry.key) in interned and interned[key] is entry:
        del interned[key]


@dataclass_transform(eq_default=False)
class _Interning(type):
    """The metaclass that returns the existing node, if one has the same class and fields."""

    def __call__(cls, *fields: Any, **named: Any) -> Any:
        names = cls.__match_args__  # type: ignore[attr-defined]
        if len(fields) != len(names):
            if len(fields) > len(names):
                raise TypeError(f"{cls.__name__} has {len(names)} fields, not {len(fields)}")
            for name in names[len(fields) :]:
                fields += (named[name] if name in named else getattr(cls, name),)
        key = (cls, fields)
        entry = _interned.get(key)
        if entry is None or (node := entry()) is None:
            node = object.__new__(cls)  # type: ignore[arg-type]
            state: dict[str, Any] = node.__dict__
            state["fields"] = fields
            for at, name in enumerate(names):
                state[name] = fields[at]
            entry = _Entry(node, _forget)
            entry.key = key
            if (first := _interned.setdefault(key, entry)()) is not None:
                return first  # The new node, unless another thread interned one first.
            _interned[key] = entry
        return node


class Node(metaclass=_Interning):
    """An interned, immutable tree node. Subclasses declare fields as a frozen dataclass does."""

    fields: ClassVar[tuple[Any, ...]]
    is_leaf: ClassVar[bool] = True
    """Whether the node has no arithmetic operands; see `Expr`."""
    _children: ClassVar[tuple["Node", ...] | None] = None

    def __init_subclass__(cls) -> None:
        own = [k for k, hint in cls.__annotations__.items() if "ClassVar[" not in str(hint)]
        cls.__match_args__ = tuple(own)  # type: ignore[misc, assignment]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.fields

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.fields))})"

    def children(self) -> tuple["Node", ...]:
        """Return the nodes held directly in this node's fields, in order."""
        if self._children is not None:
            return self._children
        found: list[Node] = []
        for field in self.fields:
            if isinstance(field, Node):
                found.append(field)
            elif type(field) is tuple and field and isinstance(field[0], Node):
                found.extend(field)
        children = self.__dict__["_children"] = tuple(found)
        return children

    def map(self, change: Callable[[Any], Any]) -> Self:
        """Return a copy of this node with `change` applied to each child."""
        fields: list[Any] = []
        for field in self.fields:
            if isinstance(field, Node):
                field = change(field)
            elif type(field) is tuple and field and isinstance(field[0], Node):
                field = tuple(map(change, field))
            fields.append(field)
        return type(self)(*fields)


def run(recursion: Recursion[T]) -> T:
    """Run a generator-based `Recursion` on an explicit stack, and return its result.

    Depth is unlimited. Exceptions travel up through the callers as usual.
    """
    stack: list[Recursion[Any]] = [recursion]
    result: Any = None
    error: Exception | None = None
    while stack:
        try:
            call = stack[-1].send(result) if error is None else stack[-1].throw(error)
        except StopIteration as done:
            stack.pop()
            result, error = done.value, None
        except Exception as raised:
            stack.pop()
            error = raised
        else:
            stack.append(call)
            result = error = None
    if error is not None:
        raise error
    return cast(T, result)


def postorder(root: Node, stop: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Yield each distinct node once, children first, left to right.

    A node for which `stop` holds is yielded, but its children are not visited.
    """
    seen: set[Node] = set()
    stack: list[Node | None] = [root]
    while stack:
        if (node := stack.pop()) is None:  # None marks a node whose children are all done.
            yield stack.pop()  # type: ignore[misc]
        elif node not in seen:
            seen.add(node)
            if (stop is not None and stop(node)) or not (children := node.children()):
                yield node
            else:
                stack += (node, None)
                stack += children[::-1]


def replace(root: N, changes: Mapping[Any, Node], stop: Callable[[Node], bool] | None = None) -> N:
    """Return `root` with each subtree that is a key of `changes` replaced by its value.

    Nodes for which `stop` holds are not entered. Binding by sums is ignored: to replace free
    symbols, use `expressions.substitute`.
    """
    return replace_with_memo(root, dict(changes), stop)


def replace_with_memo(
    root: N, done: dict[Any, Node], stop: Callable[[Node], bool] | None = None
) -> N:
    """Like `replace`, but add each visited node's result to `done`, for later calls to reuse."""
    stack: list[Node] = [root]
    while stack:
        node = stack.pop()
        if node in done:
            continue
        children = () if stop is not None and stop(node) else node.children()
        if waiting := [child for child in children if child not in done]:
            stack += [node, *waiting]
        elif tuple(map(done.__getitem__, children)) == children:
            done[node] = node
        else:
            done[node] = node.map(done.__getitem__)
    return cast(N, done[root])
