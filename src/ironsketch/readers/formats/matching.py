"""Which columns of a table file are used: those that the options choose, or those that match an earlier layout.

If either file has no header, columns are matched by position. Such a file may hold just the columns that the model
reads, or all those of the training file. If it is unclear which others it holds, the command stops: name them with
`--label` and `--ignore`. In training, a name given to `--ignore` must occur in the data, so that a typo cannot leave a
leak in.
"""

import unicodedata
from collections.abc import Callable, Sequence

from ironsketch.errors import InputError
from ironsketch.readers.batch import ColumnType, Layout
from ironsketch.readers.cells import MISSING
from ironsketch.readers.column_names import NameIndex, folded, listed
from ironsketch.readers.faults import quoted
from ironsketch.readers.formats.columns import ChosenColumns
from ironsketch.readers.formats.source import Source
from ironsketch.readers.options import ReadOptions

TypeAt = Callable[[int], ColumnType]
Sample = Sequence[Sequence[str]]  # the first cells of each column


def choose_columns(
    source: Source,
    names: Sequence[str],
    type_at: TypeAt,
    options: ReadOptions,
    header: bool = True,
    sample: Sample = (),
) -> ChosenColumns:
    """Match a file's columns to the layout in `options`, or else make a layout. ChosenColumns named "" are left out."""
    index = NameIndex([unicodedata.normalize("NFC", name).strip() for name in names])
    try:
        if options.layout:
            return _matched(index, type_at, options.layout, options, header, sample)._replace(classes=options.classes)
        return _fresh(index, type_at, options, header)
    except InputError as error:
        raise source.error(error) from None


def _label(index: NameIndex, options: ReadOptions) -> int | None:
    return index.resolve(options.label, "--label") if options.label else index.find("label")


def _fresh(index: NameIndex, type_at: TypeAt, options: ReadOptions, header: bool) -> ChosenColumns:
    label = _label(index, options)
    if label is None and options.labelled:
        lack = "no column is named 'label'" if header else "there is no header"
        raise InputError(f"{lack}; choose the label with --label, by name or position, from {listed(index.names)}")
    text = [index.resolve(column, "--text") for column in options.text]
    strings = text + [index.resolve(column, "--category") for column in options.category]
    ignored = {index.resolve(column, "--ignore") for column in options.ignore}
    if label in strings:
        raise InputError("--text or --category names the label column")
    if label in ignored:
        raise InputError("--ignore names the label column")
    if both := ignored.intersection(strings):
        raise InputError(f"--ignore names {quoted(index.names[min(both)])}, and so does --text or --category")
    used = [position for position, name in enumerate(index.names) if name or position == label or position in strings]
    names = {position: index.names[position] or str(position) for position in used}
    NameIndex(list(names.values())).require(names.values())  # refuses repeated names
    inputs = {name: position for position, name in names.items() if position != label and position not in ignored}
    if not inputs:
        raise InputError("there is no column besides the label" + " and those ignored" * bool(ignored))
    types: dict[str, ColumnType | None] = {
        name: None if at in ignored else "string" if at == label or at in strings else type_at(at)
        for at, name in names.items()
    }
    layout = Layout(types, None if label is None else names[label], header)
    return ChosenColumns(
        layout, inputs, label if options.labelled else None, tuple(names[position] for position in text)
    )


def _matched(
    index: NameIndex, type_at: TypeAt, layout: Layout, options: ReadOptions, header: bool, sample: Sample
) -> ChosenColumns:
    names, known, by_name = list(layout.inputs), NameIndex(list(layout.columns)), header and layout.header
    label = index.find(layout.label) if by_name and layout.label else None
    if layout.label is None and (options.label or header):  # a model trained in memory knows no label column
        label = _label(index, options)
    is_bare = layout.label is None and list(layout.columns.values()) == ["string"]
    # The layout accounts for the columns ignored in training, which this file need not have.
    extra = [column for column in options.ignore if _ignored_name(layout, column) is None]
    skipped = set() if by_name and not is_bare else {index.resolve(column, "--ignore") for column in extra}
    present = [position for position, name in enumerate(index.names) if name and position not in skipped]
    others = [position for position in present if position != label]
    if is_bare and options.text:
        others = [index.resolve(options.text[0], "--text")]
    if layout.label is None and len(others) == len(names) and (not header or is_bare):
        positions = others  # bare strings had no column name to match
    elif by_name:
        if needed := [column for column in extra if NameIndex(names).find(column) is not None]:
            raise InputError(f"--ignore {needed[0]}: the model reads this column; train again without it")
        if label is None and all(index.find(name) is None for name in names):
            found = f"the first row is {listed(index.names)} (if that is data, pass --no-header)"
            raise InputError(f"missing column {listed(names)}; {found}")
        positions = index.require(names)
    else:
        named = index.find("label") if header and len(present) > len(names) else None
        if named in present:
            present.remove(named)
        places = _by_position(present, type_at, layout, options, sample, label_is_apart=named is not None)
        positions, label = (
            [places[name] for name in names],
            places.get(layout.label or "", label if named is None else named),
        )
    if options.labelled and label is None:
        label = _label(index, options)
        if label is None or label in positions:
            raise InputError(f"missing the label column {quoted(layout.label or 'label')} among {listed(index.names)}")
    inputs = dict(zip(names, positions, strict=True))
    text = names if is_bare else [known.names[known.resolve(column, "--text")] for column in options.text]
    return ChosenColumns(layout, inputs, label if options.labelled else None, tuple(text))


def _ignored_name(layout: Layout, column: str) -> str | None:
    """The layout's name for a column given by name or position, if the layout ignores it."""
    names = list(layout.columns)
    position = NameIndex(names).locate(column)
    return None if position is None or layout.columns[names[position]] else names[position]


def _by_position(
    present: list[int], type_at: TypeAt, layout: Layout, options: ReadOptions, sample: Sample, *, label_is_apart: bool
) -> dict[str, int]:
    """The place of each column in a file that keeps the layout's order.

    Besides the inputs it holds no other column, or all, or just those that the options name. If a model has only a
    label and one ignored column besides, a file may also hold either, and its cells must tell which.
    """
    inputs, label = list(layout.inputs), {layout.label} if layout.label and not label_is_apart else set()
    named = set(filter(None, (_ignored_name(layout, column) for column in options.ignore)))
    told = named | (label if options.label or options.labelled else set())
    widths = {len(present)}
    if layout.ignored and sample and present and not any(sample[present[-1]]):
        widths.add(len(present) - 1)  # the rows may just end in a separator
    optional = [*layout.ignored, *label]
    extras = [set(), set(optional), told, *({name} for name in optional if len(optional) == 2)]
    orders = [[name for name in layout.columns if name in extra or name in inputs] for extra in extras]
    readings = [dict(zip(order, present, strict=False)) for order in orders if len(order) in widths]
    advice = (
        f"it is unclear which of {listed(optional)} this file holds; name just those that it holds, with --label and"
        " --ignore"
    )
    if not readings:
        raise InputError(
            f"columns are matched by position when a file has no header, but this one has {len(present)} and the model"
            f" needs {len(inputs)} besides the label" + f"; {advice}" * bool(layout.ignored)
        )

    def has_classes(places: dict[str, int]) -> bool:
        cells = [cell for name in label if name in places and sample for cell in sample[places[name]]]
        return not options.classes or _may_be_labels(cells, options.classes)

    def fits(places: dict[str, int]) -> bool:
        numbers = (name for name, kind in layout.inputs.items() if kind != "string")
        return has_classes(places) and all(type_at(places[name]) != "string" for name in numbers)

    if options.labelled:
        readings = [places for places in readings if places.keys() >= label] or readings
    needed = [*inputs, *label] if options.labelled else inputs
    for test in (lambda places: True, fits, lambda places: places.keys() - inputs == told):
        readings = list(filter(test, readings)) or readings
        if len({tuple(map(places.get, needed)) for places in readings}) == 1:
            break
    else:
        raise InputError(f"columns are matched by position, and {advice}")
    if options.only_text_column and not label <= told and not any(map(has_classes, readings)):
        raise InputError(  # the separator may be part of the messages, of which only a piece would be scored
            "where the labels should be, this file has none of the model's classes; name that column with --label,"
            " or pass --format text if each line is a message"
        )
    return readings[0]


def _may_be_labels(cells: Sequence[str], classes: Sequence[str]) -> bool:
    """Whether the cells are all missing, or most of the others are classes."""

    def value(cell: str) -> float | str:
        try:
            return float(cell)
        except ValueError:
            return folded(cell)

    known, values = set(map(value, classes)), [value(cell) for cell in cells if folded(cell) not in MISSING]
    return not values or 2 * sum(found in known for found in values) > len(values)
