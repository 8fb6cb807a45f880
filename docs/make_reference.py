#!/usr/bin/env python3
"""Usage: docs/make_reference.py [--check]

Writes docs/reference/ from the headers: each public declaration, with the comment above it as its
contract. With --check it writes nothing, and fails if a page is out of date or a declaration has no
comment. It relies on the layout that clang-format gives the headers.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include" / "encoding"
PAGES = ROOT / "docs" / "reference"

# Each page: its title, and the folders of include/encoding that it covers.
TOPICS = {
    "tensors": ("Tensors, gradients and kernels", ["core", "tensor", "autograd", "kernels"]),
    "backends": ("Back ends and ranks", ["backend", "comm"]),
    "layers": ("Layers", ["nn"]),
    "operations": ("Operations", ["ops"]),
    "models": ("Models and the registry", ["models"]),
    "files": ("Files", ["io"]),
    "data": ("Data", ["data"]),
    "inference": ("Inference", ["inference"]),
    "training": ("Training and the command line", ["train", "cli"]),
    "interactive": ("Interactive segmentation", ["interactive"]),
    "detection": ("3-D detection", ["detection"]),
}
# A name is shown with the first of these headers that brings it in.
TOP_LEVEL = ["encoding", "cpu", "cuda", "mpi", "boxes", "dlpack", "inference", "io", "data",
             "train", "interactive", "detection", "cli"]


@dataclass
class Declaration:
    name: str
    comment: list[str]
    code: list[str]


def top_level_headers() -> dict[str, str]:
    """For each header, the top-level one to include for it."""
    found: dict[str, str] = {}
    for top in TOP_LEVEL:
        reached = [f"{top}.hpp"]
        for header in reached:
            if header not in found:
                found[header] = f"{top}.hpp"
                reached += re.findall(r'#include "encoding/(.*)"', (HEADERS / header).read_text())
    return found


def bare(line: str) -> str:
    """A line with its literals blanked and without its comment, for counting brackets."""
    line = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])'""", lambda found: "_" * len(found[0]), line)
    return line.partition("//")[0].rstrip()


def statements(lines: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each declaration of one scope, after its /// comment. A namespace's first line is one too."""
    comment: list[str] = []
    code: list[str] = []
    depth = 0
    for line in lines:
        text = bare(line).strip()
        if not code and not text:
            comment = [*comment, line] if line.lstrip().startswith("///") else []
            continue
        code.append(line)
        depth += sum(map(text.count, "({")) - sum(map(text.count, ")}"))
        label = r"#|(inline )?namespace |\}$|(public|private|protected):"
        is_label = len(code) == 1 and re.match(label, text)
        if is_label or (depth == 0 and text.endswith((";", "}"))):
            yield comment, code
            comment, code, depth = [], [], 0


def signature(code: list[str]) -> list[str]:
    """A function without its body and its member initialisers; anything else as it is."""
    text = "\n".join(code)
    masked = "\n".join(bare(line).ljust(len(line)) for line in code)
    if not masked.rstrip().endswith("}"):
        return code
    depth = 0
    for at, letter in enumerate(masked):
        opens_body = letter == "{" or (masked[at - 1:at + 2] == " : ")
        if depth == 0 and opens_body and ")" in masked[:at]:
            return (re.sub(r"\s*//.*", "", text[:at]).rstrip() + ";").split("\n")
        depth += (letter == "(") - (letter == ")")
    return code


def public_part(code: list[str]) -> list[str]:
    """A class or struct with only its public members, and those without bodies."""
    opening = next(at for at, line in enumerate(code) if bare(line).endswith("{"))
    head = code[:opening + 1]
    is_public = any(line.startswith("struct") for line in head)
    members: list[str] = []
    for comment, member in statements(code[opening + 1:-1]):
        first = member[0].strip()
        is_internal = "detail::" in " ".join(signature(member)).partition("=")[0] or (
            first.startswith("using") and "detail::" in first)
        if label := re.match(r"(public|private|protected):", first):
            is_public = label[1] == "public"
        elif is_public and not is_internal and not first.startswith(("#", "ENCODING_COPIES")):
            members += comment + signature(member)
    return head + members + code[-1:]


def name_of(code: list[str]) -> str:
    text = re.sub(r"^(template <.*?>\n|\s*requires.*\n)+", "", "\n".join(map(bare, code)),
                  flags=re.DOTALL if code[0].endswith(",") else re.NOFLAG)
    found = (re.match(r"(?:struct|class|concept|using|enum class) (\w+)", text)
             or re.match(r"auto (operator[<>]=?)\(", text)
             or re.search(r"(operator\S+?|\w+)(?:\(| =|\{)", re.sub(r"<[^<>]*>", "", text)))
    assert found, text
    return found[1]


def is_implementation(code: list[str]) -> bool:
    """Assertions, instantiations, deduction guides, members' bodies and forward declarations."""
    last = [line for line in code if not line.startswith("template <")][0]
    return bool(re.match(r"#|static_assert|extern |ENCODING_INSTANCE|(class|struct) \w+;", last)
                or re.match(r"(explicit )?[A-Z]\w+\(|[\w ]+ [A-Z]\w+::\w+\(", last))


def is_public_scope(namespaces: list[str]) -> bool:
    return "::".join(filter(None, namespaces)) in ("encoding", "encoding::cli")


def declarations(header: Path) -> Iterator[Declaration]:
    scopes: list[str] = []
    text = re.sub(r"^#(.*\\\n)*.*", "#", header.read_text(), flags=re.MULTILINE)
    for comment, code in statements(text.split("\n")):
        if code[0].startswith(("namespace ", "inline namespace ")):
            scopes.append("" if code[0].startswith("inline") else code[0].split()[1])
        elif code[0].startswith("}"):
            scopes.pop()
        elif is_public_scope(scopes) and not is_implementation(code):
            is_class = len(code) > 1 and code[-1] == "};" and any(
                re.match("struct |class ", line) for line in code)
            shown = public_part(code) if is_class else signature(code)
            prefix = "cli::" if scopes[-1].endswith("cli") else ""
            yield Declaration(prefix + name_of(code), comment, shown)


def contract(comment: list[str]) -> str:
    """The comment as Markdown. Indented lines, which are examples, stay indented."""
    lines = [re.sub(r"^/// ?", "", line) for line in comment]
    return "\n".join(line if line.startswith("    ") else
                     re.sub(r"`[^`]*`|[<*]", lambda part: part[0] if part[0][0] == "`" else
                            "\\" + part[0], line) for line in lines)


def code_block(code: list[str]) -> str:
    text = "\n".join(line for line in code if not line.lstrip().startswith("// NOLINT"))
    text = re.sub(r"\s*// NOLINT.*", "", text)
    text = re.sub(r"\[\[nodiscard\]\] |\binline |ENCODING_(OUT_OF_LINE|INLINE|KERNEL) ", "", text)
    text = re.sub(r"(\w)\{\};", r"\1;", text)
    # Dropping words shifts a signature's first line, so its further lines get a plain indent.
    text = re.sub(r"([,(])\n {9,}(?=[^/ ])", r"\1\n        ", text)
    return f"```cpp\n{text}\n```"


def page(title: str, folders: list[str], faults: list[str]) -> str:
    tops = top_level_headers()
    entries: dict[tuple[str, str], list[Declaration]] = {}
    for header in sorted(path for folder in folders for path in (HEADERS / folder).rglob("*.hpp")):
        top = tops.get(header.relative_to(HEADERS).as_posix())
        for declaration in declarations(header) if top else ():
            entries.setdefault((declaration.name, str(top)), []).append(declaration)
    parts = [f"# {title}",
             "Part of the [C++ reference](../reference.md), made from the headers' comments."]
    for (name, top), overloads in sorted(entries.items(), key=lambda entry: entry[0][0].lower()):
        if not any(each.comment for each in overloads) and not name.endswith(("Options", "<<")):
            faults.append(f"{name} has no comment")
        parts += [f"## {name}", f"`#include <encoding/{top}>`"]
        for each in overloads:
            parts += [code_block(each.code), contract(each.comment)]
    return "\n\n".join(filter(None, parts)) + "\n"


def main() -> int:
    faults: list[str] = []
    for stem, (title, folders) in TOPICS.items():
        file, text = PAGES / f"{stem}.md", page(title, folders, faults)
        if sys.argv[1:] != ["--check"]:
            PAGES.mkdir(exist_ok=True)
            file.write_text(text)
        elif not file.exists() or file.read_text() != text:
            faults.append(f"{file.relative_to(ROOT)} is out of date; run docs/make_reference.py")
    print(*faults, f"{len(TOPICS)} pages of the reference, {len(faults)} faults.", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
