"""What an entry of wav.scp would read. Commands are parsed, and never run."""

import getopt
import posixpath
import re
import shlex
from dataclasses import dataclass, replace

_SIDES = {"1": "a", "2": "b"}
_SOX_VALUED = {"-t", "-r", "-b", "-e", "-c", "--type", "--rate", "--bits", "--encoding", "--channels", "--endian"}
_SOX_HARMLESS = re.compile(r"-[trbec].+|--(type|rate|bits|encoding|channels|endian)=.+|-[qRDGLB]|-V\d?|--no-dither")


@dataclass(frozen=True)
class Cut:
    path: str
    side: str | None = None
    start: float | None = None
    end: float | None = None
    in_samples: bool = False


def parse_entry(entry: str) -> Cut:
    """Find the part of a file that an entry reads, or raise ValueError with the cause.

    Changes of rate or coding are dropped, since a recipe sets its own.
    """
    if not entry.endswith("|"):
        if re.search(r":\d+$", entry):
            raise ValueError("audio inside a Kaldi archive cannot be read")
        return Cut(entry)
    words = shlex.shlex(entry, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    cut = None
    stage: list[str] = []
    for word in words:
        if word == "|":
            cut = _interpret(stage, cut)
            stage = []
        elif re.fullmatch(r"[;&<>()|]+", word) or re.search("[$`]", word):
            raise ValueError(f"the command needs a shell, for {word}")
        else:
            stage.append(word)
    if cut is None or stage:
        raise ValueError("the command does not end in a pipe")
    return cut


def _interpret(stage: list[str], piped: Cut | None) -> Cut:
    program, arguments = posixpath.basename("".join(stage[:1])), stage[1:]
    try:
        if program == "sox":
            return _sox(arguments, piped)
        if piped is None and program == "sph2pipe":
            return _sph2pipe(arguments)
        if piped is None and program in ("flac", "cat"):
            flags = ("cdsf", ["stdout", "decode", "silent", "totally-silent"]) if program == "flac" else ("", [])
            return Cut(_only(getopt.gnu_getopt(arguments, *flags)[1]))
    except getopt.GetoptError as error:
        raise ValueError(f"{program}: {error.msg}") from None
    raise ValueError(f"the program {program} is not understood")


def _sph2pipe(arguments: list[str]) -> Cut:
    pairs, files = getopt.gnu_getopt(arguments, "puaf:c:t:s:")
    options = dict(pairs)
    if options.get("-c", "1") not in _SIDES:
        raise ValueError("sph2pipe's channel must be 1 or 2")
    start, _, end = options.get("-t", options.get("-s", "")).partition(":")
    return Cut(
        _only(files),
        side=_SIDES.get(options.get("-c", "")),
        start=_time(start) if start else None,
        end=_time(end) if end else None,
        in_samples="-s" in options,
    )


def _sox(arguments: list[str], piped: Cut | None) -> Cut:
    words, files = iter(arguments), list[str]()
    while len(files) < 2 and (word := next(words, None)) is not None:
        if word in ("-n", "--null"):
            raise ValueError("sox makes this audio up, and reads no file")
        if word in _SOX_VALUED:
            next(words, None)
        elif word == "-" or not word.startswith("-"):
            files.append(word)
        elif not _SOX_HARMLESS.fullmatch(word):
            raise ValueError(f"sox's option {word} is not understood")
    if files[1:] != ["-"] or (files[0] == "-") != (piped is not None):
        raise ValueError("sox must read one file or pipe, and write to -")
    return _effects(" ".join(words) + " ", piped or Cut(files[0]))


def _effects(text: str, cut: Cut) -> Cut:
    while text.strip():
        if (found := re.match(r"remix ([12]) (?![\d-])", text)) and cut.side is None:
            cut = replace(cut, side=_SIDES[found[1]])
        elif (found := re.match(r"trim ([\d.]+) (?:(=?)([\d.]+) )?", text)) and (cut.start, cut.end) == (None, None):
            start = _time(found[1])
            origin = 0 if found[2] == "=" else start  # without the sign, the second time is a length
            cut = replace(cut, start=start, end=origin + _time(found[3]) if found[3] else None)
        elif not (found := re.match(r"rate (-\w )*[\d.]+k? |dither |channels 1 ", text)):
            raise ValueError(f"sox's effect {text.split()[0]} changes the audio")
        text = text[found.end() :]
    return cut


def _time(text: str) -> float:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text):
        raise ValueError(f"{text} is not a time")
    return float(text)


def _only(files: list[str]) -> str:
    if len(files) != 1:
        raise ValueError("the command must read one file")
    return files[0]
