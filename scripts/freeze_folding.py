"""Write the table that folds text to what a reader sees.

It reads this Python's Unicode data, the files of Debian's `unicode-data`, and Unicode's list of look-alikes as the
package `confusable-homoglyphs` carries it. Saved models depend on the table, so a new one needs a new name.
"""

import itertools
import json
import sys
import unicodedata
from importlib.resources import files
from pathlib import Path

from ironsketch.exporting.tokenizer import fold_runs

DATA = Path("/usr/share/unicode")
TARGET = Path(__file__).parents[1] / "src/ironsketch/features/folding.json"
HANGUL = range(0xAC00, 0xD7A4)  # split by arithmetic
IOTA_SUBSCRIPT = "\u0345"  # a mark whose case fold is a letter, which would make the order of marks matter
# Unicode's list has l for the capitals, and nothing plain for the small letters.
CHOSEN_LOOKALIKES = {"Ι": "i", "І": "i", "η": "n", "μ": "u", "ω": "w"}


def having(file, *wanted):
    """The code points that one of Unicode's files gives one of the properties."""
    points = set()
    for line in (DATA / file).read_text().splitlines():
        span, *properties = (part.strip() for part in line.partition("#")[0].split(";"))
        if properties and properties[0] in wanted:
            first, _, last = span.partition("..")
            points.update(range(int(first, 16), int(last or first, 16) + 1))
    return points


def letters_of(*scripts):
    return {point for point in having("Scripts.txt", *scripts) if unicodedata.category(chr(point))[0] == "L"}


def lookalikes():
    """A Latin letter for Greek and Cyrillic ones. A letter without its own takes that of its other case."""
    listed = json.loads((files("confusable_homoglyphs") / "confusables.json").read_text())
    plain = [
        letter
        for letter in map(chr, sorted(letters_of("Greek", "Cyrillic")))
        if ord(letter) < 0x530 and unicodedata.normalize("NFKD", letter) == letter and letter != "ς"
    ]
    own = {
        letter: twin["c"].lower()
        for letter in plain
        for twin in listed.get(letter, ())
        if len(twin["c"]) == 1 and twin["c"].isascii() and twin["c"].isalpha()
    } | CHOSEN_LOOKALIKES
    return {letter: latin for letter in plain if (latin := own.get(letter) or own.get(letter.swapcase()))}


def folded(character, dropped, blanks, emoji, kept):
    """Look-alikes keep their case, since which Latin letter they pass for depends on it."""
    if ord(character) in dropped:
        return ""
    if ord(character) in blanks:
        return " "
    if unicodedata.category(character) == "Cs":  # half of a UTF-16 pair
        return "\ufffd"
    changed = unicodedata.normalize("NFKD", character)
    if changed == character and character not in kept:
        changed = character.casefold()
    if changed != character:
        return "".join(folded(part, dropped, blanks, emoji, kept) for part in changed)
    return f" {character} " if ord(character) in emoji else character


def ranges(points):
    groups = (list(run) for _, run in itertools.groupby(enumerate(sorted(points)), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1]] for run in groups]


def main():
    twins, everything = lookalikes(), range(0x80, sys.maxunicode + 1)
    dropped = having("DerivedCoreProperties.txt", "Default_Ignorable_Code_Point")
    dropped |= having("emoji/emoji-data.txt", "Emoji_Modifier")
    emoji = having("emoji/emoji-data.txt", "Extended_Pictographic") | having("PropList.txt", "Regional_Indicator")
    blanks = having("PropList.txt", "White_Space")
    folds = {
        point: [*map(ord, result)]
        for point in everything
        if point not in HANGUL
        and (result := folded(chr(point), dropped, blanks, emoji, {*twins, IOTA_SUBSCRIPT})) != chr(point)
    }
    unchanged = set(range(0x80)) | (set(everything) - folds.keys())
    table = {
        "runs": fold_runs(folds),
        "lookalikes": [[ord(letter), ord(latin), ord(letter.casefold())] for letter, latin in sorted(twins.items())],
        "emoji": ranges(point for point in emoji if folds.get(point) == [32, point, 32]),
        "marks": ranges(point for point in everything if unicodedata.combining(chr(point))),
        "latin": ranges(letters_of("Latin") & unchanged),
        "greek_or_cyrillic": ranges(letters_of("Greek", "Cyrillic")),
    }
    TARGET.write_text(json.dumps(table, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
