"""LaTeX that pdflatex compiles with booktabs alone, whatever the names in it."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from irisaudit.render import references
from irisaudit.sections.section import Section
from irisaudit.sections.tables import ResultTable

ROWS_A_PAGE = 36
LONGEST_CELL = 120
_SYMBOLS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}", '"': "''",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": r"\textendash{}", "—": r"\textemdash{}",
    "‘": "{`}", "’": "'", "“": "{``}", "”": "''", "…": r"\ldots{}", "×": r"$\times$", "±": r"$\pm$", "≥": r"$\geq$",
    "≤": r"$\leq$", "−": "$-$", "→": r"$\rightarrow$", "·": r"$\cdot$", "ρ": r"$\rho$", "κ": r"$\kappa$",
    "α": r"$\alpha$", "λ": r"$\lambda$", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}",
    "œ": r"\oe{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}",
}  # fmt: skip
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_NUMBERS = re.compile(r"[-–+±\d\s.,%\[\]e]*(to [\d.%]+)?")


def _character(char: str) -> str:
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    if " " <= char <= "~":
        return char
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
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


def table(source: ResultTable) -> str:
    """Floats of at most a page each. With graphicx loaded, one that is too wide shrinks to fit."""
    caption, notes = source.caption, source.notes
    rows = source.shown.astype(object).where(source.shown.notna(), "").to_numpy().tolist()
    columns = range(len(source.shown.columns))
    align = "".join("r" if k and all(_NUMBERS.fullmatch(str(row[k])) for row in rows) else "l" for k in columns)
    size = math.ceil(len(rows) / math.ceil(len(rows) / ROWS_A_PAGE)) if rows else 1
    starts, lines = range(0, max(len(rows), 1), size), []
    for start in starts:
        title = "Continued." if start else escape(caption)
        lines += [
            r"\begin{table}[htbp]",
            r"\centering" + (r"\addtocounter{table}{-1}" if start else ""),
            rf"\caption{{{title}}}" + ("" if start else rf"\label{{tab:{source.name}}}"),
            r"\smallskip\small",
            rf"\sbox0{{\begin{{tabular}}{{{align}}}",
            r"\toprule",
            _row(source.shown.columns.tolist()),
            r"\midrule",
            *map(_row, rows[start : start + size]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0",
        ]
        if notes and start == starts[-1]:
            lines += [r"\par\smallskip\raggedright\footnotesize", *map(escape, notes)]
        lines += [r"\end{table}", *([r"\clearpage"] if len(starts) > 2 else [])]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *lines, ""])


def macros(values: Mapping[str, str]) -> str:
    return "".join(f"\\newcommand{{\\{name}}}{{{escape(text)}}}\n" for name, text in values.items())


def methods(sections: Sequence[Section], keys: Collection[str]) -> str:
    def sentence(text: str) -> str:
        parts = references.split(text, keys)
        return "".join(rf"~\cite{{{part}}}" if k % 2 else escape(part) for k, part in enumerate(parts))

    return "\n\n".join("\n".join(map(sentence, section.methods)) for section in sections if section.methods) + "\n"


def preview(sections: Sequence[Section]) -> str:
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
        r"\bibliographystyle{plain}",
        r"\bibliography{references}",
    ]
    for section in sections:
        lines += [r"\clearpage", rf"\section*{{{escape(section.title)}}}"] if section.parts else []
        lines += [rf"\input{{tables/{one.name}}}" for one in section.tables]
        for figure in section.figures:
            lines += [
                r"\begin{figure}[htbp]\centering",
                rf"\includegraphics[width=.9\linewidth,height=.8\textheight,keepaspectratio]{{figures/{figure.name}}}",
                rf"\caption{{{escape(figure.caption)}}}",
                r"\end{figure}",
            ]
    return "\n".join([*lines, r"\end{document}", ""])
