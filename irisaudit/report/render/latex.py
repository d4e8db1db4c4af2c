"""LaTeX that pdflatex compiles with booktabs alone, whatever the names in it."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import product

from pylatexenc.latexencode import unicode_to_latex

from irisaudit.report.render import references
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import ResultTable

ROWS_A_PAGE = 36
COLUMNS_A_PAGE = 6  # of figures, in a table that may be split
LONGEST_CELL = 120
# pylatexenc also writes commands that need further packages or fonts, so it gets only characters that need none.
_PLAIN_LATEX = re.compile(
    r"[ -~–—‘’“”…×±≥≤→·†ßøØæÆœŒłŁıα-ξπ-ω]|[a-zA-Z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"
)
_OWN_CHOICE = {"−": "$-$", "|": r"\textbar{}", "`": r"\`{}", "‘": "{`}", "“": "{``}"}  # the last three would ligate
_NUMBERS = re.compile(r"[-–+±\d\s.,%\[\]e†]*(to [\d.%]+)?")


@lru_cache(maxsize=4096)
def _character(char: str) -> str:
    if char in _OWN_CHOICE:
        return _OWN_CHOICE[char]
    if _PLAIN_LATEX.fullmatch(unicodedata.normalize("NFD", char)):
        written: str = unicode_to_latex(
            char, replacement_latex_protection="braces-after-macro", unknown_char_warning=False
        )
        if written.isascii():
            return written
    # pdflatex stops at a character that its fonts lack, and dropping it could make two names one.
    return f"(U+{ord(char):04X})"


def escape(text: object) -> str:
    plain = re.sub(r"\s+", " ", unicodedata.normalize("NFC", str(text)))
    return re.sub(r"-(?=-)", "-{}", "".join(map(_character, plain)))


@lru_cache(maxsize=4096)  # names and sizes repeat down a long table
def _cell(text: str) -> str:
    if _NUMBERS.fullmatch(text) and len(text) <= LONGEST_CELL:
        escaped = re.sub(r"(?<![\de])-(?=\d)", "$-$", escape(text))
    else:
        escaped = escape(text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…")
    # After a line's end, LaTeX would read these as an argument of it.
    return "{}" + escaped if escaped.lstrip()[:1] in ("[", "*") else escaped


def _row(cells: Sequence[object]) -> str:
    return " & ".join(_cell(str(cell)) for cell in cells) + r" \\"


def _blocks(count: int, keys: int) -> list[list[int]]:
    """The columns of each float. Shrinking many to a page's width would leave them illegible."""
    if not keys:
        return [list(range(count))]
    return [[*range(keys), *range(keys + part.start, keys + part.stop)] for part in _even(count - keys, COLUMNS_A_PAGE)]


def _even(count: int, most: int) -> list[range]:
    """Runs of about equal length."""
    size = math.ceil(count / math.ceil(count / most)) if count else 1
    return [range(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def table(source: ResultTable) -> str:
    """Floats of at most a page each. With graphicx loaded, one that is too wide shrinks to fit."""
    printed = source.printed
    rows, headers = printed.astype(object).where(printed.notna(), "").to_numpy().tolist(), printed.columns.tolist()
    align = ["r" if k and all(_NUMBERS.fullmatch(str(row[k])) for row in rows) else "l" for k in range(len(headers))]
    pieces, lines = list(product(_blocks(len(headers), source.key_columns), _even(len(rows), ROWS_A_PAGE))), []
    for number, (block, part) in enumerate(pieces):
        shown = [[rows[y][x] for x in block] for y in part]
        for above, row in zip(part, shown[1:] if source.key_columns > 1 else (), strict=False):
            row[0] = "" if row[0] == rows[above][0] else row[0]
        lines += [
            r"\begin{table}[!htbp]",
            r"\centering" + (r"\addtocounter{table}{-1}" if number else ""),
            r"\caption{Continued.}" if number else rf"\caption{{{escape(source.caption)}}}\label{{tab:{source.name}}}",
            r"\smallskip\small",
            rf"\sbox0{{\begin{{tabular}}{{{''.join(align[x] for x in block)}}}",
            r"\toprule",
            _row([headers[x] for x in block]),
            r"\midrule",
            *map(_row, shown),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0",
        ]
        if source.notes and number == len(pieces) - 1:
            lines += [r"\par\smallskip\raggedright\footnotesize", *map(escape, source.notes)]
        lines += [r"\end{table}", *([r"\clearpage"] if len(pieces) > 2 else [])]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *lines, ""])


def macros(values: Mapping[str, str]) -> str:
    return "".join(f"\\newcommand{{\\{name}}}{{{escape(text)}}}\n" for name, text in values.items())


def methods(paragraphs: Sequence[Sequence[str]], keys: Collection[str]) -> str:
    def sentence(text: str) -> str:
        parts = references.split(text, keys)
        return "".join(rf"~\cite{{{part}}}" if k % 2 else escape(part) for k, part in enumerate(parts))

    return "\n\n".join("\n".join(map(sentence, lines)) for lines in paragraphs if lines) + "\n"


def floats(parts: Sequence[Part]) -> str:
    """The parts, for a paper that sets \\ExportFolder to the export's path, with a slash at its end."""
    lines = [r"\providecommand{\ExportFolder}{}"]
    for part in parts:
        if isinstance(part, ResultTable):
            lines.append(rf"\input{{\ExportFolder tables/{part.name}}}")
        else:
            size = r"width=.9\linewidth,height=.8\textheight,keepaspectratio"
            lines += [
                r"\begin{figure}[!htbp]\centering",
                rf"\includegraphics[{size}]{{\ExportFolder figures/{part.name}}}",
                rf"\caption{{{escape(part.caption)}}}\label{{fig:{part.name}}}",
                r"\end{figure}",
            ]
    return "\n".join([*lines, ""])


def preview(appendix: Sequence[Section]) -> str:
    """A document that shows every part, and how to include it."""
    lines = [
        "% pdflatex preview && bibtex preview && pdflatex preview && pdflatex preview",
        r"\documentclass{article}",
        r"\usepackage[margin=2.5cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\input{macros}",
        r"\begin{document}\sloppy",
        r"\section*{Methods}",
        r"\input{methods}",
        r"\input{results}",
        r"\bibliographystyle{plain}",
        r"\bibliography{references}",
        r"\clearpage\section*{Appendix}",
        r"\input{methods_appendix}",
    ]
    for section in (section for section in appendix if section.parts):
        lines += [
            rf"\subsection*{{{escape(section.title)}}}",
            floats([*section.tables, *section.charts]),
            r"\clearpage",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
